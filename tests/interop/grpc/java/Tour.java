import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientConfigurationBuilder;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.StaticSessionCredentialsProvider;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.FilterExpressionType;
import org.apache.rocketmq.client.apis.consumer.MessageListener;
import org.apache.rocketmq.client.apis.consumer.PushConsumer;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.Transaction;
import org.apache.rocketmq.client.apis.producer.TransactionChecker;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;

/** Usage: Tour ENDPOINT [USER PASSWORD]. The tour of the gRPC protocol that ../../grpc_test.cpp describes. */
public final class Tour {
  static final ClientServiceProvider CLIENTS = ClientServiceProvider.loadService();
  static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);

  private final ClientConfiguration configuration;

  Tour(String... arguments) {
    // On a busy machine, loading the client's classes takes longer than the default timeout.
    ClientConfigurationBuilder builder =
        ClientConfiguration.newBuilder().setEndpoints(arguments[0]).setRequestTimeout(Duration.ofSeconds(60));
    if (arguments.length > 1) {
      builder.setCredentialProvider(new StaticSessionCredentialsProvider(arguments[1], arguments[2]));
    }
    configuration = builder.build();
  }

  public static void main(String[] arguments) {
    try {
      new Tour(arguments).run();
    } catch (Exception failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  private void run() throws Exception {
    Producer producer = producer(half -> Map.of("checked commit", TransactionResolution.COMMIT, "checked rollback",
        TransactionResolution.ROLLBACK).getOrDefault(body(half), TransactionResolution.UNKNOWN));
    producer.send(message("normal").setTag("paid").setKeys("k1", "k2").addProperty("amount", "150")
        .addProperty("note", "订单").build());
    for (String body : List.of("fifo 0", "fifo 1", "fifo 2")) {
      producer.send(message(body).setMessageGroup("customer").build());
    }
    producer.send(message("poison").addProperty("amount", "50").build());
    producer.send(message("delayed").setDeliveryTimestamp(System.currentTimeMillis() + 500).build());
    producer.recallMessage("orders", producer.send(
        message("recalled").setDeliveryTimestamp(System.currentTimeMillis() + 3_600_000).build()).getRecallHandle());
    half(producer, "committed").commit();
    half(producer, "rolled back").rollback();
    half(producer, "checked commit");
    half(producer, "checked rollback");

    PushConsumer pushed = pushConsumer("pushed", "orders", view -> {
      OUT.println("pushed " + body(view) + " " + view.getDeliveryAttempt());
      boolean fails = body(view).equals("poison") || (body(view).equals("fifo 0") && view.getDeliveryAttempt() == 1);
      return fails ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
    });
    SimpleConsumer simple =
        simpleConsumer("simple", "orders", new FilterExpression("amount > 100", FilterExpressionType.SQL92));
    simple.changeInvisibleDuration(receive(simple), Duration.ofMillis(100));
    simple.ack(receive(simple));

    while (!Files.exists(Path.of(System.getProperty("user.home"), "finish"))) {
      Thread.sleep(10);
    }
    simple.close();
    pushed.close();
    producer.close();
  }

  private static MessageView receive(SimpleConsumer consumer) throws ClientException {
    MessageView view = next(consumer, Duration.ofHours(1));
    OUT.println(String.join(" ", "simple", body(view), Integer.toString(view.getDeliveryAttempt()),
        view.getTag().orElse(""), String.join(",", view.getKeys()), view.getProperties().get("note")));
    return view;
  }

  static MessageView next(SimpleConsumer consumer, Duration invisible) throws ClientException {
    List<MessageView> views = List.of();
    while (views.isEmpty()) {
      views = consumer.receive(1, invisible);
    }
    return views.get(0);
  }

  Producer producer(TransactionChecker checker) throws ClientException {
    return CLIENTS.newProducerBuilder().setClientConfiguration(configuration).setTopics("orders")
        .setTransactionChecker(checker).build();
  }

  PushConsumer pushConsumer(String group, String topic, MessageListener listener) throws ClientException {
    return CLIENTS.newPushConsumerBuilder().setClientConfiguration(configuration).setConsumerGroup(group)
        .setSubscriptionExpressions(Map.of(topic, FilterExpression.SUB_ALL)).setMessageListener(listener).build();
  }

  SimpleConsumer simpleConsumer(String group, String topic, FilterExpression filter) throws ClientException {
    return CLIENTS.newSimpleConsumerBuilder().setClientConfiguration(configuration).setConsumerGroup(group)
        .setAwaitDuration(Duration.ofSeconds(5)).setSubscriptionExpressions(Map.of(topic, filter)).build();
  }

  static Transaction half(Producer producer, String body) throws ClientException {
    Transaction transaction = producer.beginTransaction();
    producer.send(message(body).build(), transaction);
    return transaction;
  }

  static MessageBuilder message(String body) {
    return CLIENTS.newMessageBuilder().setTopic("orders").setBody(body.getBytes(UTF_8));
  }

  static String body(MessageView view) {
    return UTF_8.decode(view.getBody()).toString();
  }
}
