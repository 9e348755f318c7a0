package shop;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQPushConsumerLifecycleListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Component;

/** Places three orders and prints those that arrive, until it is killed. Each body says what becomes of its order. */
@SpringBootApplication
public class SpringShop {
  /** For the clients' first requests, which on a busy machine take longer than the default. No property sets it. */
  private static final int PATIENCE_MS = 60_000;

  public static void main(String[] arguments) {
    RocketMQTemplate template = SpringApplication.run(SpringShop.class, arguments).getBean(RocketMQTemplate.class);
    for (String order : new String[] {"rolled back", "committed", "checked"}) {
      template.sendMessageInTransaction("orders:paid", MessageBuilder.withPayload(order).build(), null);
    }
  }

  @Component
  static class PatientProducer implements BeanPostProcessor {
    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
      if (bean instanceof ClientConfig client) {
        client.setMqClientApiTimeout(PATIENCE_MS);
      }
      return bean;
    }
  }

  @RocketMQTransactionListener
  static class Orders implements RocketMQLocalTransactionListener {
    @Override
    @SuppressWarnings("rawtypes")
    public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object argument) {
      return order(message).equals("checked") ? RocketMQLocalTransactionState.UNKNOWN : checkLocalTransaction(message);
    }

    @Override
    @SuppressWarnings("rawtypes")
    public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
      return order(message).equals("rolled back")
          ? RocketMQLocalTransactionState.ROLLBACK : RocketMQLocalTransactionState.COMMIT;
    }

    private static String order(Message<?> message) {
      return new String((byte[]) message.getPayload(), UTF_8);
    }
  }

  @Component
  @RocketMQMessageListener(topic = "orders", consumerGroup = "stock", selectorExpression = "paid")
  static class Stock implements RocketMQListener<String>, RocketMQPushConsumerLifecycleListener {
    @Override
    public void prepareStart(DefaultMQPushConsumer consumer) {
      consumer.setMqClientApiTimeout(PATIENCE_MS);
    }

    @Override
    public void onMessage(String order) {
      System.out.println("received " + order);
    }
  }
}
