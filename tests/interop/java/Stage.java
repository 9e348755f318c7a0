import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.MessageQueueSelector;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** The clients of one scenario. Its topic and its group have the same name. */
final class Stage {
  static final MessageQueueSelector BY_NUMBER = (queues, message, number) -> queues.get((int) number % queues.size());

  /** It only ends a scenario that has failed already. */
  static final int PATIENCE_MS = 120_000;

  final String name;
  private final String nameServer;
  private final AtomicInteger instances = new AtomicInteger();

  Stage(String nameServer, String name) {
    this.nameServer = nameServer;
    this.name = name;
  }

  /** Gives the client a connection of its own, as if it were in another process. */
  <T extends ClientConfig> T placed(T client) {
    client.setNamesrvAddr(nameServer);
    client.setMqClientApiTimeout(PATIENCE_MS);
    client.setInstanceName(name + "-" + ProcessHandle.current().pid() + "-" + instances.incrementAndGet());
    return client;
  }

  <T extends DefaultMQProducer> T started(T producer) throws Exception {
    placed(producer).setSendMsgTimeout(PATIENCE_MS);
    producer.start();
    return producer;
  }

  DefaultMQProducer producer() throws Exception {
    return started(new DefaultMQProducer(name));
  }

  /** `key` names the brokers to create it on. Version 5 has added a parameter, for the topic's attributes. */
  void createTopic(DefaultMQProducer producer, String key, int queues) throws Exception {
    try {
      DefaultMQProducer.class.getMethod("createTopic", String.class, String.class, int.class)
          .invoke(producer, key, name, queues);
    } catch (NoSuchMethodException newer) {
      DefaultMQProducer.class.getMethod("createTopic", String.class, String.class, int.class, Map.class)
          .invoke(producer, key, name, queues, Map.of());
    }
  }

  Message message(String body) {
    return new Message(name, body.getBytes(UTF_8));
  }

  /** To the queues in turn. The client's own round starts anew whenever a route changes. */
  void sendAll(DefaultMQProducer producer, List<String> bodies) throws Exception {
    for (int number = 0; number < bodies.size(); number++) {
      producer.send(message(bodies.get(number)), BY_NUMBER, number);
    }
  }

  /** How many messages the topic has, as opposed to how many a consumer has had so far. */
  @SuppressWarnings("deprecation")
  long stored(DefaultMQProducer producer) throws Exception {
    long total = 0;
    for (MessageQueue queue : producer.fetchPublishMessageQueues(name)) {
      total += producer.maxOffset(queue);
    }
    return total;
  }

  DefaultMQPushConsumer consumer(String group, String topic, String filter) throws Exception {
    DefaultMQPushConsumer consumer = placed(new DefaultMQPushConsumer(group));
    consumer.subscribe(topic, filter);
    consumer.setAwaitTerminationMillisWhenShutdown(PATIENCE_MS);
    return consumer;
  }

  DefaultMQPushConsumer consumer() throws Exception {
    return consumer(name, name, "*");
  }

  DefaultLitePullConsumer puller() {
    DefaultLitePullConsumer consumer = placed(new DefaultLitePullConsumer(name));
    consumer.setAutoCommit(false);
    return consumer;
  }

  /** Starts the consumer, and returns a list that grows with what it gets. */
  static List<MessageExt> collect(DefaultMQPushConsumer consumer) throws Exception {
    List<MessageExt> seen = new CopyOnWriteArrayList<>();
    consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
      seen.addAll(messages);
      return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
    });
    consumer.start();
    return seen;
  }

  static String body(Message message) {
    return new String(message.getBody(), UTF_8);
  }

  static List<String> bodies(List<MessageExt> messages) {
    return messages.stream().map(Stage::body).sorted().toList();
  }

  /** They sort as text in the order of their numbers. */
  static List<String> numbers(int first, int end) {
    return IntStream.range(first, end).mapToObj(number -> String.format("%04d", number)).toList();
  }

  static void await(String what, Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + PATIENCE_MS * 1_000_000L;
    while (!condition.call()) {
      if (System.nanoTime() > deadline) {
        throw new AssertionError("waited in vain for " + what);
      }
      Thread.sleep(10);
    }
  }

  static <T> List<T> awaitSize(List<T> growing, int size) throws Exception {
    await(size + " messages", () -> growing.size() >= size);
    return growing;
  }

  static void expect(String what, Object actual, Object expected) {
    if (!Objects.equals(actual, expected)) {
      throw new AssertionError(what + ": expected " + expected + ", but got " + actual);
    }
  }

  static void expectRefusal(String reason, Callable<?> call) {
    try {
      call.call();
    } catch (Exception refusal) {
      for (Throwable cause = refusal; cause != null; cause = cause.getCause()) {
        if (String.valueOf(cause.getMessage()).contains(reason)) {
          return;
        }
      }
      throw new AssertionError("the refusal does not say " + reason, refusal);
    }
    throw new AssertionError("expected a refusal that says " + reason);
  }
}
