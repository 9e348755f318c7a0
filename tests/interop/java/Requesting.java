import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** The scenarios about the less common calls of a client. */
@SuppressWarnings("deprecation")
final class Requesting {
  private Requesting() { }

  static void selectors(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    for (String amount : List.of("50", "150", "lots")) {
      Message message = stage.message(amount);
      message.setTags("paid");
      message.putUserProperty("amount", amount);
      producer.send(message, Stage.BY_NUMBER, 0);
    }
    DefaultMQPushConsumer wrong = stage.consumer("wrong", stage.name, "*");
    wrong.subscribe(stage.name, MessageSelector.bySql("amount LIKE '1%'"));
    Stage.expectRefusal("before 'LIKE", () -> Stage.collect(wrong));

    DefaultMQPushConsumer consumer = stage.consumer();
    consumer.subscribe(stage.name, MessageSelector.bySql("TAGS = 'last' OR (TAGS = 'paid' AND amount > 100)"));
    List<MessageExt> seen = Stage.collect(consumer);
    Message last = stage.message("last");
    last.setTags("last");
    producer.send(last, Stage.BY_NUMBER, 0);
    Stage.expect("the bodies", Stage.bodies(Stage.awaitSize(seen, 2)), List.of("150", "last"));
  }

  static void requests(Stage stage) throws Exception {
    DefaultMQProducer responder = stage.producer();
    stage.createTopic(responder, "DefaultCluster", 2);
    DefaultMQPushConsumer consumer = stage.consumer();
    consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
      try {
        String answer = Stage.body(messages.get(0)).repeat(2);
        responder.send(MessageUtil.createReplyMessage(messages.get(0), answer.getBytes(UTF_8)));
        return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
      } catch (Exception failure) {
        throw new IllegalStateException(failure);
      }
    });
    consumer.start();
    DefaultMQProducer requester = stage.producer();
    for (String question : List.of("ping", "large enough to be compressed ".repeat(1000))) {
      Message reply = requester.request(stage.message(question), Stage.PATIENCE_MS);
      Stage.expect("the reply", Stage.body(reply), question.repeat(2));
    }
  }

  static void plainPull(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    stage.createTopic(producer, "broker-a", 1);
    stage.sendAll(producer, Stage.numbers(0, 3));
    DefaultMQPullConsumer consumer = stage.placed(new DefaultMQPullConsumer(stage.name));
    consumer.setConsumerPullTimeoutMillis(Stage.PATIENCE_MS);
    consumer.start();
    MessageQueue queue = consumer.fetchSubscribeMessageQueues(stage.name).iterator().next();
    Stage.expect("the bodies", Stage.bodies(consumer.pull(queue, "*", 1, 32).getMsgFoundList()), Stage.numbers(1, 3));
    PullResult past = consumer.pull(queue, "*", 100, 32);
    Stage.expect("a pull past the end", List.of(past.getPullStatus(), past.getNextBeginOffset()),
        List.of(PullStatus.OFFSET_ILLEGAL, 3L));
    consumer.updateConsumeOffset(queue, 2);
    consumer.getDefaultMQPullConsumerImpl().getOffsetStore().persist(queue);
    Stage.await("the stored offset", () -> consumer.fetchConsumeOffset(queue, true) == 2);
  }

  static void namespaces(Stage stage) throws Exception {
    Map<String, DefaultMQProducer> producers =
        Map.of("left", new DefaultMQProducer(stage.name), "right", new DefaultMQProducer(stage.name));
    for (String namespace : producers.keySet()) {
      producers.get(namespace).setNamespace(namespace);
      stage.started(producers.get(namespace)).send(stage.message(namespace));
    }
    DefaultMQPushConsumer consumer = stage.placed(new DefaultMQPushConsumer(stage.name));
    consumer.setNamespace("left");
    consumer.subscribe(stage.name, "*");
    MessageExt got = Stage.awaitSize(Stage.collect(consumer), 1).get(0);
    Stage.expect("the message", List.of(got.getTopic(), Stage.body(got)), List.of(stage.name, "left"));
    Stage.expect("the topic's size", stage.stored(producers.get("left")), 1L);
  }

  /** A traced message leaves a record of its send, and one each from before and after it is handled. */
  static void tracing(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.started(new DefaultMQProducer(stage.name, true, null));
    String id = producer.send(stage.message("traced")).getMsgId();
    DefaultMQPushConsumer consumer = stage.placed(new DefaultMQPushConsumer(stage.name, true, null));
    consumer.subscribe(stage.name, "*");
    Stage.awaitSize(Stage.collect(consumer), 1);
    Stage.await("the three kinds of trace", () -> {
      TreeSet<String> kinds = new TreeSet<>();
      try {
        var found = producer.queryMessage("RMQ_SYS_TRACE_TOPIC", id, 32, 0, Long.MAX_VALUE);
        for (MessageExt trace : found.getMessageList()) {
          for (String entry : Stage.body(trace).split("\u0002")) {
            kinds.add(entry.split("\u0001")[0]);
          }
        }
      } catch (Exception noneYet) {
        return false;
      }
      return List.copyOf(kinds).equals(List.of("Pub", "SubAfter", "SubBefore"));
    });
  }
}
