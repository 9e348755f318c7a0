import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** The scenarios about consumers. */
final class Consuming {
  private Consuming() { }

  static void tags(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    for (String tag : List.of("a", "other", "", "b")) {
      Message message = stage.message("tag " + tag);
      message.setTags(tag);
      producer.send(message, Stage.BY_NUMBER, 0);
    }
    DefaultMQPushConsumer consumer = stage.consumer(stage.name, stage.name, "a || b");
    List<MessageExt> seen = Stage.awaitSize(Stage.collect(consumer), 2);
    consumer.shutdown();
    Stage.expect("the bodies", Stage.bodies(seen), List.of("tag a", "tag b"));
  }

  static void rebalancing(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    stage.sendAll(producer, Stage.numbers(0, 8));
    DefaultMQPushConsumer first = stage.consumer();
    List<MessageExt> ofFirst = Stage.awaitSize(Stage.collect(first), 8);
    DefaultMQPushConsumer second = stage.consumer();
    List<MessageExt> ofSecond = Stage.collect(second);
    Stage.await("half of the queues each", () -> queuesOf(first, stage) == 2 && queuesOf(second, stage) == 2);

    List<String> shared = Stage.numbers(8, 28);
    stage.sendAll(producer, shared);
    Stage.await("the shared messages", () -> among(ofFirst, shared).size() + among(ofSecond, shared).size() == 20);
    Stage.expect("the second one's share", among(ofSecond, shared).size(), 10);

    first.shutdown();
    List<String> rest = Stage.numbers(28, 36);
    stage.sendAll(producer, rest);
    Stage.await("the second to take over", () -> among(ofSecond, rest).size() == 8);
    Stage.expect("what it has had of the shared ones", among(ofSecond, shared).size(), 10);
    second.shutdown();

    stage.sendAll(producer, Stage.numbers(36, 40));
    DefaultMQPushConsumer third = stage.consumer();
    List<MessageExt> ofThird = Stage.awaitSize(Stage.collect(third), 4);
    third.shutdown();
    Stage.expect("what a later consumer gets", Stage.bodies(ofThird), Stage.numbers(36, 40));
  }

  static void retries(Stage stage) throws Exception {
    stage.sendAll(stage.producer(), List.of("fine", "flaky", "poison"));
    // A set, since the client repeats an attempt if sending the message back times out.
    Set<String> attempts = ConcurrentHashMap.newKeySet();
    Set<String> identities = ConcurrentHashMap.newKeySet();
    DefaultMQPushConsumer consumer = stage.consumer();
    consumer.setMaxReconsumeTimes(2);
    consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
      MessageExt message = messages.get(0);
      String body = Stage.body(message);
      identities.add(message.getTopic() + " " + message.getMsgId());
      attempts.add(body + " " + message.getReconsumeTimes());
      context.setDelayLevelWhenNextConsume(1);
      boolean fails = body.equals("poison") || body.equals("flaky") && message.getReconsumeTimes() == 0;
      return fails ? ConsumeConcurrentlyStatus.RECONSUME_LATER : ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
    });
    consumer.start();

    MessageExt dead = firstDeadLetter(stage);
    Stage.expect("the dead letter", List.of(Stage.body(dead), dead.getProperty("RETRY_TOPIC")),
        List.of("poison", stage.name));
    Stage.await("the others", () -> attempts.containsAll(Set.of("fine 0", "flaky 1")));
    consumer.shutdown();
    Stage.expect("the attempts", attempts, Set.of("fine 0", "flaky 0", "flaky 1", "poison 0", "poison 1", "poison 2"));
    Stage.expect("each keeps its topic and its id", identities.size(), 3);
  }

  static void orderly(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    for (String number : Stage.numbers(0, 40)) {
      producer.send(stage.message(number), Stage.BY_NUMBER, Integer.parseInt(number));
    }
    List<MessageExt> done = new CopyOnWriteArrayList<>();
    DefaultMQPushConsumer consumer = stage.consumer();
    consumer.setMaxReconsumeTimes(2);
    consumer.setSuspendCurrentQueueTimeMillis(10);
    consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
      MessageExt message = messages.get(0);
      String body = Stage.body(message);
      if (body.equals("0005") || body.equals("0006") && message.getReconsumeTimes() == 0) {
        return ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT;
      }
      done.add(message);
      return ConsumeOrderlyStatus.SUCCESS;
    });
    consumer.start();

    Stage.awaitSize(done, 39);
    for (List<MessageExt> queue : done.stream().collect(Collectors.groupingBy(MessageExt::getQueueId)).values()) {
      Stage.expect("a queue's order", queue.stream().map(Stage::body).toList(), Stage.bodies(queue));
    }
    Stage.expect("the dead letter", Stage.body(firstDeadLetter(stage)), "0005");
    consumer.shutdown();
  }

  static void broadcast(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    stage.sendAll(producer, Stage.numbers(0, 4));
    List<List<MessageExt>> seen = new ArrayList<>();
    for (int count = 0; count < 2; count++) {
      DefaultMQPushConsumer consumer = stage.consumer();
      consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
      // The two releases have this type in different packages.
      Class<?> model = consumer.getMessageModel().getClass();
      Method setModel = DefaultMQPushConsumer.class.getMethod("setMessageModel", model);
      setModel.invoke(consumer, model.getField("BROADCASTING").get(null));
      seen.add(Stage.awaitSize(Stage.collect(consumer), 4));
    }
    stage.sendAll(producer, Stage.numbers(4, 8));
    for (List<MessageExt> ofOne : seen) {
      Stage.expect("what each gets", Stage.bodies(Stage.awaitSize(ofOne, 8)), Stage.numbers(0, 8));
    }
  }

  @SuppressWarnings("deprecation")
  static void litePull(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    stage.sendAll(producer, Stage.numbers(0, 8));
    DefaultLitePullConsumer first = stage.puller();
    first.subscribe(stage.name, "*");
    first.start();
    Stage.expect("the first poll", Stage.bodies(poll(first, 8)), Stage.numbers(0, 8));
    first.commitSync();
    first.shutdown();

    stage.sendAll(producer, Stage.numbers(8, 12));
    DefaultLitePullConsumer second = stage.puller();
    second.start();
    List<MessageQueue> queues = new ArrayList<>(second.fetchMessageQueues(stage.name));
    second.assign(queues);
    Stage.expect("after the commit", Stage.bodies(poll(second, 4)), Stage.numbers(8, 12));
    second.seek(queues.get(0), 1);
    Stage.expect("after a seek", poll(second, 2).stream().map(MessageExt::getQueueOffset).toList(), List.of(1L, 2L));
    Stage.expect("the offset at a time", second.offsetForTimestamp(queues.get(0), 1L), 0L);
    second.shutdown();
  }

  private static List<MessageExt> poll(DefaultLitePullConsumer consumer, int count) throws Exception {
    List<MessageExt> polled = new ArrayList<>();
    Stage.await(count + " polled messages", () -> {
      polled.addAll(consumer.poll(100));
      return polled.size() >= count;
    });
    return polled;
  }

  private static MessageExt firstDeadLetter(Stage stage) throws Exception {
    DefaultMQPushConsumer reader = stage.consumer(stage.name + "-support", "%DLQ%" + stage.name, "*");
    reader.setPollNameServerInterval(200); // The topic appears with its first message.
    List<MessageExt> letters = Stage.collect(reader);
    Stage.await("a dead letter", () -> {
      rebalance(reader);
      return !letters.isEmpty();
    });
    return letters.get(0);
  }

  @SuppressWarnings("deprecation")
  private static void rebalance(DefaultMQPushConsumer consumer) {
    consumer.getDefaultMQPushConsumerImpl().getmQClientFactory().rebalanceImmediately();
  }

  @SuppressWarnings("deprecation")
  private static long queuesOf(DefaultMQPushConsumer consumer, Stage stage) {
    Set<MessageQueue> queues =
        consumer.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable().keySet();
    return queues.stream().filter(queue -> queue.getTopic().equals(stage.name)).count();
  }

  private static List<String> among(List<MessageExt> seen, List<String> wanted) {
    return Stage.bodies(seen).stream().filter(wanted::contains).toList();
  }
}
