import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** The scenarios in which a group is changed or moved while it consumes. */
final class Steering {
  private Steering() { }

  /** A rolling deploy has one old member and one new. */
  static void changedTags(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    producer.send(stage.message("creates the topic"));
    DefaultMQPushConsumer old = stage.consumer(stage.name, stage.name, "a");
    List<MessageExt> ofOld = Stage.collect(old);
    List<MessageExt> ofNew = Stage.collect(stage.consumer(stage.name, stage.name, "a || b"));

    List<String> numbers = Stage.numbers(0, 40);
    for (int number = 0; number < numbers.size(); number++) {
      Message message = stage.message(numbers.get(number));
      message.setTags(number < 20 ? "b" : "a");
      producer.send(message, Stage.BY_NUMBER, number);
    }
    Stage.await("every b", () -> Stage.bodies(ofNew).containsAll(numbers.subList(0, 20)));
    Stage.await("every a", () -> numbers.stream().allMatch(
        number -> Stage.bodies(ofNew).contains(number) || Stage.bodies(ofOld).contains(number)));
  }

  static void resets(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    for (String number : Stage.numbers(0, 5)) {
      producer.send(stage.message(number), Stage.BY_NUMBER, 0);
    }
    DefaultMQPushConsumer first = stage.consumer();
    MessageExt any = Stage.awaitSize(Stage.collect(first), 5).get(0);
    first.shutdown();
    DefaultMQAdminExt admin = admin(stage);
    MessageQueue queue = new MessageQueue(stage.name, any.getBrokerName(), 0);
    Stage.await("the offset", () -> offsetOf(admin, stage, queue) == 5);

    admin.updateConsumeOffset(admin.getNamesrvAddr(), stage.name, queue, 3);
    Stage.expect("the offset after updateConsumeOffset", offsetOf(admin, stage, queue), 3L);
    admin.resetOffsetByTimestampOld(stage.name, stage.name, 1, false);
    Stage.expect("what comes again", Stage.bodies(Stage.awaitSize(Stage.collect(stage.consumer()), 5)),
        Stage.numbers(0, 5));
  }

  static void stuckOrderly(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    for (String body : List.of("poison", "skipped", "skipped too")) {
      producer.send(stage.message(body), Stage.BY_NUMBER, 0);
    }
    List<String> tried = new CopyOnWriteArrayList<>();
    DefaultMQPushConsumer consumer = stage.consumer();
    consumer.setPullThresholdForQueue(1); // So that it stops pulling.
    consumer.setPersistConsumerOffsetInterval(100);
    consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
      String body = Stage.body(messages.get(0));
      tried.add(body);
      return body.equals("poison") ? ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT : ConsumeOrderlyStatus.SUCCESS;
    });
    consumer.start();
    Stage.awaitSize(tried, 2);

    admin(stage).resetOffsetByTimestamp(stage.name, stage.name, -1, true);
    producer.send(stage.message("after"), Stage.BY_NUMBER, 0);
    Stage.await("the message after the reset", () -> tried.contains("after"));
    Stage.expect("a skipped one has come", tried.contains("skipped"), false);
  }

  private static DefaultMQAdminExt admin(Stage stage) throws Exception {
    DefaultMQAdminExt admin = stage.placed(new DefaultMQAdminExt(Stage.PATIENCE_MS));
    admin.start();
    return admin;
  }

  private static long offsetOf(DefaultMQAdminExt admin, Stage stage, MessageQueue queue) throws Exception {
    return admin.examineConsumeStats(stage.name, stage.name).getOffsetTable().get(queue).getConsumerOffset();
  }
}
