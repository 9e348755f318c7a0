import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Sends every kind of message, takes each through a retry and into the dead letters, and prints every field and
 * property that the application sees on the way. It runs against RocketMQ too, and prints ids and times as
 * placeholders, so that two runs can be compared. See ../expected/.
 */
final class Inspecting implements TransactionListener {
  private static final int KINDS = 12;

  private final Stage stage;
  private final TransactionMQProducer producer;
  private final Map<String, String> lines = new ConcurrentSkipListMap<>();
  private final Map<String, String> placeholders = new ConcurrentHashMap<>();

  private Inspecting(Stage stage) throws Exception {
    this.stage = stage;
    producer = new TransactionMQProducer(stage.name);
    producer.setTransactionListener(this);
    stage.started(producer);
  }

  static void inspect(Stage stage) throws Exception {
    Inspecting run = new Inspecting(stage);
    run.sendEveryKind();
    run.consume();
    run.lines.forEach((what, seen) -> System.out.println(what + ":" + run.masked(seen)));
  }

  private void sendEveryKind() throws Exception {
    Message plain = stage.message("plain");
    plain.setTags("paid");
    plain.setKeys(List.of("k1", "k2"));
    plain.putUserProperty("note", "n");
    plain.setFlag(7);
    send(plain);
    send(stage.message("compressed" + " ".repeat(5000)));
    send(with("level", "DELAY", "1"));
    send(with("timer-seconds", "TIMER_DELAY_SEC", "1"));
    send(with("timer-millis", "TIMER_DELAY_MS", "1000"));
    send(with("timer-at", "TIMER_DELIVER_MS", Long.toString(System.currentTimeMillis() + 2000)));
    send(with("sharded", "__SHARDINGKEY", "customer"));
    var queue = producer.fetchPublishMessageQueues(stage.name).get(1);
    note("batch", producer.send(List.of(stage.message("batch")), queue));
    producer.sendMessageInTransaction(stage.message("rolled-back"), null);
    note("committed", producer.sendMessageInTransaction(stage.message("committed"), null));
    note("checked", producer.sendMessageInTransaction(with("checked", "CHECK_IMMUNITY_TIME_IN_SECONDS", "1"), null));
  }

  private void consume() throws Exception {
    DefaultMQPushConsumer failing = stage.consumer();
    failing.setMaxReconsumeTimes(1);
    failing.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
      note(messages.get(0).getReconsumeTimes() == 0 ? "1 first" : "2 retry", messages.get(0));
      act(messages.get(0));
      context.setDelayLevelWhenNextConsume(1);
      return ConsumeConcurrentlyStatus.RECONSUME_LATER;
    });
    failing.start();
    Message reply = producer.request(stage.message("request"), Stage.BY_NUMBER, 1, Stage.PATIENCE_MS);
    note("reply", (MessageExt) reply);
    readLetters(stage.name, "3 letter", KINDS);

    DefaultMQPushConsumer orderly = stage.consumer("orderly", stage.name, "paid");
    orderly.setMaxReconsumeTimes(0);
    orderly.registerMessageListener(
        (MessageListenerOrderly) (messages, context) -> ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
    orderly.start();
    readLetters("orderly", "4 orderly letter", 1);
  }

  /** Answers the request, and sends one message on as it came. */
  private void act(MessageExt message) {
    try {
      if (kind(message).equals("request") && message.getReconsumeTimes() == 0) {
        note("answer", producer.send(MessageUtil.createReplyMessage(message, "answer".getBytes(UTF_8))));
      }
      if (kind(message).equals("sharded") && message.getReconsumeTimes() == 1) {
        Message copy = MessageAccessor.cloneMessage(message);
        MessageAccessor.setProperties(copy, new TreeMap<>(message.getProperties()));
        copy.setBody("sent-on".getBytes(UTF_8));
        producer.send(copy, Stage.BY_NUMBER, 1);
      }
    } catch (Exception failure) {
      failure.printStackTrace();
    }
  }

  private void readLetters(String group, String step, int count) throws Exception {
    Stage.await("the dead letters of " + group, () -> {
      try {
        return !producer.fetchPublishMessageQueues("%DLQ%" + group).isEmpty();
      } catch (Exception none) {
        return false;
      }
    });
    DefaultMQPushConsumer reader = stage.consumer("readers-of-" + group, "%DLQ%" + group, "*");
    reader.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
    Stage.awaitSize(Stage.collect(reader), count).forEach(letter -> note(step, letter));
  }

  @Override
  public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
    if (kind(message).equals("rolled-back")) {
      return LocalTransactionState.ROLLBACK_MESSAGE;
    }
    return kind(message).equals("checked") ? LocalTransactionState.UNKNOW : LocalTransactionState.COMMIT_MESSAGE;
  }

  @Override
  public LocalTransactionState checkLocalTransaction(MessageExt message) {
    if (kind(message).equals("checked")) {
      note("0 check", message);
    }
    return kind(message).equals("checked") ? LocalTransactionState.COMMIT_MESSAGE : LocalTransactionState.UNKNOW;
  }

  private Message with(String kind, String property, String value) {
    Message message = stage.message(kind);
    MessageAccessor.putProperty(message, property, value);
    return message;
  }

  private void send(Message message) throws Exception {
    note(kind(message), producer.send(message, Stage.BY_NUMBER, 1));
  }

  private void note(String kind, SendResult sent) {
    lines.put(kind + " 0 sent", " status=" + sent.getSendStatus() + " region=" + sent.getRegionId() + " traceOn="
        + sent.isTraceOn() + " transactionId=" + sent.getTransactionId());
  }

  private void note(String step, MessageExt message) {
    if (message instanceof MessageClientExt stored) {
      placeholders.put(message.getMsgId(), "<msgId>");
      placeholders.putIfAbsent(stored.getOffsetMsgId(), step.startsWith("1") ? "<first-offsetMsgId>" : "<offsetMsgId>");
    }
    // A transactional send goes to any queue, and so does a reply.
    boolean anyQueue =
        step.equals("reply") || message.getProperty("TRAN_MSG") != null && message.getReconsumeTimes() == 0;
    Map<String, String> properties = new TreeMap<>(message.getProperties());
    properties.computeIfPresent("REAL_QID", (name, queue) -> anyQueue ? "<queue>" : queue);
    StringBuilder seen = new StringBuilder(String.format(
        " topic=%s queue=%s flag=%d sysFlag=%d reconsumeTimes=%d msgId=%s transactionId=%s"
            + " prepared=%b born=%d stored=%d",
        message.getTopic(), anyQueue ? "<queue>" : message.getQueueId(), message.getFlag(), message.getSysFlag(),
        message.getReconsumeTimes(), message.getMsgId(), message.getTransactionId(),
        message.getPreparedTransactionOffset() != 0, message.getBornTimestamp(), message.getStoreTimestamp()));
    properties.forEach((name, value) -> seen.append(' ').append(name).append('=').append(value));
    lines.putIfAbsent(kind(message) + " " + step, seen.toString());
  }

  private String masked(String line) {
    String text = line;
    for (Map.Entry<String, String> id : placeholders.entrySet()) {
      text = text.replace(id.getKey(), id.getValue());
    }
    return text.replaceAll("=\\d{13}\\b", "=<time>").replaceAll("=[0-9A-F]{32,}\\b", "=<id>")
        .replaceAll("(_OFFSET|CORRELATION_ID|REPLY_TO_CLIENT|HALFMQ_\\w+)=\\S+", "$1=<any>");
  }

  private static String kind(Message message) {
    return Stage.body(message).strip();
  }
}
