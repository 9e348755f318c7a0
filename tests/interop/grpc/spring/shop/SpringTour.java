package shop;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.annotation.RocketMQMessageListener;
import org.apache.rocketmq.client.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.apache.rocketmq.client.core.RocketMQClientTemplate;
import org.apache.rocketmq.client.core.RocketMQListener;
import org.apache.rocketmq.client.core.RocketMQTransactionChecker;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Component;

/**
 * The tour of the gRPC protocol that ../../../grpc_test.cpp describes, until it is killed. The starter has no recall,
 * and takes one key for a message.
 */
@SpringBootApplication
public class SpringTour {
  public static void main(String[] arguments) throws ClientException {
    RocketMQClientTemplate template =
        SpringApplication.run(SpringTour.class, arguments).getBean(RocketMQClientTemplate.class);
    template.syncSendNormalMessage("orders:paid", MessageBuilder.withPayload("normal")
        .setHeader("rocketmq_KEYS", "k1,k2").setHeader("amount", "150").setHeader("note", "订单").build());
    for (String body : List.of("fifo 0", "fifo 1", "fifo 2")) {
      template.syncSendFifoMessage("orders", body, "customer");
    }
    template.syncSendNormalMessage("orders", "poison");
    template.syncSendDelayMessage("orders", "delayed", Duration.ofMillis(500));
    template.sendMessageInTransaction("orders", "committed").getTransaction().commit();
    template.sendMessageInTransaction("orders", "rolled back").getTransaction().rollback();
    template.sendMessageInTransaction("orders", "checked commit");
    template.sendMessageInTransaction("orders", "checked rollback");

    template.getSimpleConsumer().changeInvisibleDuration(receive(template), Duration.ofMillis(100));
    template.ack(receive(template));
  }

  private static MessageView receive(RocketMQClientTemplate template) throws ClientException {
    List<MessageView> views = List.of();
    while (views.isEmpty()) {
      views = template.receive(1, Duration.ofHours(1));
    }
    MessageView view = views.get(0);
    System.out.println(String.join(" ", "simple", body(view), Integer.toString(view.getDeliveryAttempt()),
        view.getTag().orElse(""), String.join(",", view.getKeys()), view.getProperties().get("note")));
    return view;
  }

  private static String body(MessageView view) {
    return UTF_8.decode(view.getBody()).toString();
  }

  @RocketMQTransactionListener
  static class Orders implements RocketMQTransactionChecker {
    @Override
    public TransactionResolution check(MessageView half) {
      return Map.of("checked commit", TransactionResolution.COMMIT, "checked rollback", TransactionResolution.ROLLBACK)
          .getOrDefault(body(half), TransactionResolution.UNKNOWN);
    }
  }

  @Component
  @RocketMQMessageListener(topic = "orders", consumerGroup = "pushed", tag = "*", requestTimeout = 60)
  static class Stock implements RocketMQListener {
    @Override
    public ConsumeResult consume(MessageView view) {
      System.out.println("pushed " + body(view) + " " + view.getDeliveryAttempt());
      boolean fails = body(view).equals("poison") || (body(view).equals("fifo 0") && view.getDeliveryAttempt() == 1);
      return fails ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
    }
  }
}
