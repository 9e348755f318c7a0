import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;

/** The scenarios about producers. */
final class Producing {
  private Producing() { }

  static void sends(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    Message full = stage.message("sync 订单");
    full.setTags("付款");
    full.setKeys(List.of("k1", "k2"));
    full.putUserProperty("note", "a \"quoted\"\nline");
    full.setFlag(-7);
    SendResult sent = producer.send(full);
    Stage.expect("the status", sent.getSendStatus(), SendStatus.SEND_OK);

    CompletableFuture<SendResult> async = new CompletableFuture<>();
    producer.send(stage.message("async"), new SendCallback() {
      @Override
      public void onSuccess(SendResult result) {
        async.complete(result);
      }

      @Override
      public void onException(Throwable error) {
        async.completeExceptionally(error);
      }
    });
    Stage.expect("the asynchronous status", async.get().getSendStatus(), SendStatus.SEND_OK);
    producer.sendOneway(stage.message("one-way"));
    SendResult batch = producer.send(List.of(stage.message("batch 1"), stage.message("batch 2")));
    SendResult selected = producer.send(stage.message("selected"), Stage.BY_NUMBER, 2);
    Stage.expect("the selected queue", selected.getMessageQueue().getQueueId(), 2);
    String large = "large ".repeat(100_000);
    producer.send(stage.message(large));

    List<MessageExt> seen = Stage.awaitSize(Stage.collect(stage.consumer()), 7);
    Stage.expect("the bodies", Stage.bodies(seen),
        List.of("async", "batch 1", "batch 2", large, "one-way", "selected", "sync 订单"));
    MessageExt got = find(seen, "sync 订单");
    Stage.expect("its attributes",
        List.of(got.getTopic(), got.getTags(), got.getKeys(), got.getUserProperty("note"), got.getFlag(),
            got.getMsgId()),
        List.of(stage.name, "付款", "k1 k2", "a \"quoted\"\nline", -7, sent.getMsgId()));
    Stage.expect("its place", List.of(got.getQueueId(), got.getQueueOffset()),
        List.of(sent.getMessageQueue().getQueueId(), sent.getQueueOffset()));
    MessageExt second = find(seen, "batch 2");
    Stage.expect("the batch's place", List.of(second.getQueueId(), second.getQueueOffset()),
        List.of(batch.getMessageQueue().getQueueId(), batch.getQueueOffset() + 1));
    Stage.expect("the selected one's queue", find(seen, "selected").getQueueId(), 2);
  }

  static void delays(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    producer.send(stage.message("now"));
    List<MessageExt> seen = Stage.awaitSize(Stage.collect(stage.consumer()), 1);

    long start = System.currentTimeMillis();
    Map<String, Long> delays =
        Map.of("DELAY", 1L, "TIMER_DELAY_SEC", 1L, "TIMER_DELAY_MS", 1000L, "TIMER_DELIVER_MS", start + 1000);
    for (Map.Entry<String, Long> delay : delays.entrySet()) {
      Message message = stage.message(delay.getKey());
      MessageAccessor.putProperty(message, delay.getKey(), delay.getValue().toString());
      producer.send(message, Stage.BY_NUMBER, 3);
    }
    Stage.awaitSize(seen, 5);
    for (String kind : delays.keySet()) {
      Stage.expect(kind + " keeps its queue", find(seen, kind).getQueueId(), 3);
      Stage.expect(kind + " is early", find(seen, kind).getStoreTimestamp() < start + 1000, false);
    }
  }

  /** Each body is what the local transaction says, and then what each check is told. */
  static void transactions(Stage stage) throws Exception {
    Map<String, String> ids = new ConcurrentHashMap<>();
    Map<String, Integer> checks = new ConcurrentHashMap<>();
    Set<MessageExt> asked = ConcurrentHashMap.newKeySet();
    TransactionMQProducer producer = new TransactionMQProducer(stage.name);
    producer.setTransactionListener(new TransactionListener() {
      @Override
      public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        ids.put(message.getTransactionId(), Stage.body(message));
        return step(message, 0);
      }

      @Override
      public LocalTransactionState checkLocalTransaction(MessageExt message) {
        asked.add(message);
        return step(message, checks.merge(Stage.body(message), 1, Integer::sum));
      }
    });
    stage.started(producer).send(stage.message("plain"));
    String stubborn = "throw unknown throw commit";
    for (String body : List.of("commit", "rollback", "unknown commit", "unknown rollback", stubborn)) {
      producer.sendMessageInTransaction(stage.message(body), null);
    }

    List<MessageExt> seen = Stage.awaitSize(Stage.collect(stage.consumer()), 4);
    Stage.await("the check that rolls back", () -> checks.containsKey("unknown rollback"));
    Stage.expect("the bodies", Stage.bodies(seen), List.of("commit", "plain", stubborn, "unknown commit"));
    Stage.expect("the topic's size", stage.stored(producer), 4L);
    // Only now, since a check can overtake the local transaction.
    for (MessageExt check : asked) {
      Stage.expect("the body in a check", Stage.body(check), ids.get(check.getTransactionId()));
      Stage.expect("the topic in a check", check.getTopic(), stage.name);
    }
  }

  /** Each order's local transaction fails twice, and is tried again with the same message. */
  static void reusedMessage(Stage stage) throws Exception {
    Set<String> committedIds = ConcurrentHashMap.newKeySet();
    TransactionMQProducer producer = new TransactionMQProducer(stage.name);
    producer.setTransactionListener(new TransactionListener() {
      @Override
      public LocalTransactionState executeLocalTransaction(Message message, Object succeeds) {
        if (!(boolean) succeeds) {
          return LocalTransactionState.ROLLBACK_MESSAGE;
        }
        committedIds.add(message.getTransactionId());
        return LocalTransactionState.COMMIT_MESSAGE;
      }

      @Override
      public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return LocalTransactionState.UNKNOW;
      }
    });
    stage.started(producer);
    List<String> orders = Stage.numbers(0, 100);
    for (String order : orders) {
      Message message = stage.message(order);
      for (boolean succeeds : List.of(false, false, true)) {
        producer.sendMessageInTransaction(message, succeeds);
      }
    }

    List<MessageExt> seen = Stage.awaitSize(Stage.collect(stage.consumer()), orders.size());
    Stage.expect("the bodies", Stage.bodies(seen), orders);
    Stage.expect("the consumer's transaction ids",
        seen.stream().map(MessageExt::getTransactionId).collect(Collectors.toSet()), committedIds);
    stage.producer().send(seen.get(0));
    Stage.expect("the topic's size, with one sent on", stage.stored(producer), 101L);
  }

  static void refusals(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    producer.send(stage.message("creates the topic"));

    producer.setMaxMessageSize(8 << 20);
    Stage.expectRefusal("4194304", () -> producer.send(stage.message("x".repeat(5 << 20))));
    Stage.expectRefusal("INNER_MULTI_DISPATCH", () -> {
      Message light = stage.message("for a light queue");
      MessageAccessor.putProperty(light, "INNER_MULTI_DISPATCH", "%LMQ%one");
      return producer.send(light);
    });
    Stage.expect("the topic's size", stage.stored(producer), 1L);
  }

  private static LocalTransactionState step(Message message, int number) {
    String[] steps = Stage.body(message).split(" ");
    return switch (steps[Math.min(number, steps.length - 1)]) {
      case "commit" -> LocalTransactionState.COMMIT_MESSAGE;
      case "rollback" -> LocalTransactionState.ROLLBACK_MESSAGE;
      case "unknown" -> LocalTransactionState.UNKNOW;
      default -> throw new IllegalStateException("as the scenario says");
    };
  }

  private static MessageExt find(List<MessageExt> messages, String body) {
    return messages.stream().filter(message -> Stage.body(message).equals(body)).findFirst().orElseThrow();
  }
}
