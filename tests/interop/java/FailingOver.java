import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Transactions flow to two orderly consumers while a cluster loses its leader, which is the first name server. The test
 * kills it when this prints "flowing", and then creates the file "killed" in the home directory. At the end, this
 * prints the body of each confirmed message.
 */
final class FailingOver {
  private static final int QUEUES = 4;

  private final Stage stage;
  private final Set<String> confirmed = ConcurrentHashMap.newKeySet();
  private final List<MessageExt> handled = new CopyOnWriteArrayList<>();
  private final Map<Integer, Reader> holders = new ConcurrentHashMap<>();
  private final List<String> overlaps = new CopyOnWriteArrayList<>();
  private int attempts;

  private FailingOver(Stage stage) {
    this.stage = stage;
  }

  static void leaderKilled(Stage stage) throws Exception {
    new FailingOver(stage).run();
  }

  private void run() throws Exception {
    Reader early = new Reader(true);
    Reader late = new Reader(false);
    Stage.await("the consumers to share the queues", () -> {
      early.rebalance();
      late.rebalance();
      return early.queues() == QUEUES / 2 && late.queues() == QUEUES / 2;
    });
    TransactionMQProducer producer = producer();
    sendUntil(producer, "both to handle messages", () -> early.count.get() >= 10 && late.count.get() >= 10);

    // One consumer is in the middle of a message, and stays away from the new leader.
    late.gate = new CompletableFuture<>();
    sendUntil(producer, "one to be held up", () -> late.heldUp);
    System.out.println("flowing");
    sendUntil(producer, "the kill", () -> Files.exists(Path.of(System.getProperty("user.home"), "killed")));

    // The other comes back, finds itself alone in the group, and asks for all queues.
    sendUntilHandledBy(producer, early);
    Stage.await("a heartbeat", () -> early.members() > 0);
    early.rebalance();
    sendUntilHandledBy(producer, early);
    Stage.expect("the queues of the first to come back", early.queues(), QUEUES / 2);

    late.gate.complete(null);
    Stage.await("the other to come back", () -> {
      late.askForRoute();
      return early.members() == 2;
    });
    sendUntilHandledBy(producer, late);
    Stage.await("every confirmed message", () -> Set.copyOf(Stage.bodies(handled)).containsAll(confirmed));

    Stage.expect("the queues that both held at once", overlaps, List.of());
    expectOrder();
    confirmed.forEach(body -> System.out.println("confirmed " + body));
  }

  /** A message may come again, but its first delivery follows that of the one before it in its queue. */
  private void expectOrder() {
    Map<Integer, List<Long>> queues = new TreeMap<>();
    Set<String> seen = new HashSet<>();
    for (MessageExt message : handled) {
      if (seen.add(Stage.body(message))) {
        queues.computeIfAbsent(message.getQueueId(), queue -> new ArrayList<>()).add(message.getQueueOffset());
      }
    }
    Stage.expect("the queues with messages", queues.size(), QUEUES);
    queues.values().forEach(offsets -> Stage.expect("a queue's order", offsets, offsets.stream().sorted().toList()));
  }

  private TransactionMQProducer producer() throws Exception {
    TransactionMQProducer producer = new TransactionMQProducer(stage.name);
    producer.setPollNameServerInterval(500);
    producer.setHeartbeatBrokerInterval(500);
    producer.setTransactionListener(new TransactionListener() {
      @Override
      public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        confirmed.add(Stage.body(message));
        return LocalTransactionState.COMMIT_MESSAGE;
      }

      @Override
      public LocalTransactionState checkLocalTransaction(MessageExt message) {
        synchronized (FailingOver.this) { // Waits for a send that is under way.
          boolean committed = confirmed.contains(Stage.body(message));
          return committed ? LocalTransactionState.COMMIT_MESSAGE : LocalTransactionState.ROLLBACK_MESSAGE;
        }
      }
    });
    return stage.started(producer);
  }

  private synchronized void send(TransactionMQProducer producer) {
    try {
      producer.sendMessageInTransaction(stage.message(Integer.toString(attempts++)), null);
    } catch (MQClientException unconfirmed) {
      System.err.println("a send failed: " + unconfirmed.getCause());
    }
  }

  private void sendUntil(TransactionMQProducer producer, String what, Callable<Boolean> condition) throws Exception {
    Stage.await(what, () -> {
      send(producer);
      Thread.sleep(10);
      return condition.call();
    });
  }

  private void sendUntilHandledBy(TransactionMQProducer producer, Reader reader) throws Exception {
    int wanted = attempts + 20;
    sendUntil(producer, "a consumer to get new messages", () -> reader.newest.get() >= wanted);
  }

  private final class Reader {
    final DefaultMQPushConsumer consumer = stage.consumer();
    final MQClientInstance instance;
    final AtomicInteger count = new AtomicInteger();
    final AtomicInteger newest = new AtomicInteger();
    volatile CompletableFuture<Void> gate = CompletableFuture.completedFuture(null);
    volatile boolean heldUp;

    /** It starts out on the leader. Unless it polls for routes, it stays there until it is told to ask again. */
    Reader(boolean polls) throws Exception {
      String all = consumer.getNamesrvAddr();
      consumer.setNamesrvAddr(all.split(";")[0]);
      consumer.setPollNameServerInterval(polls ? 500 : Stage.PATIENCE_MS);
      consumer.setHeartbeatBrokerInterval(500);
      consumer.setPullTimeDelayMillsWhenException(200);
      consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
      consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> handle(messages.get(0)));
      consumer.start();
      instance = MQClientManager.getInstance().getOrCreateMQClientInstance(consumer);
      instance.getMQClientAPIImpl().updateNameServerAddressList(all);
    }

    /** Now, rather than at the client's next turn in up to 20 s. */
    void rebalance() {
      instance.doRebalance();
    }

    void askForRoute() {
      try {
        instance.updateTopicRouteInfoFromNameServer(stage.name);
      } catch (IllegalStateException unreachable) {
        System.err.println(unreachable.getCause()); // The next attempt goes to another name server.
      }
    }

    int members() {
      List<String> ids = instance.findConsumerIdList(stage.name, stage.name);
      return ids == null ? 0 : ids.size();
    }

    @SuppressWarnings("deprecation")
    int queues() {
      return (int) consumer.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable().keySet().stream()
          .filter(queue -> queue.getTopic().equals(stage.name)).count();
    }

    private ConsumeOrderlyStatus handle(MessageExt message) {
      if (holders.putIfAbsent(message.getQueueId(), this) != null) {
        overlaps.add("queue " + message.getQueueId() + " at " + message.getQueueOffset());
      }
      if (!gate.isDone()) {
        heldUp = true;
        gate.join();
      }
      handled.add(message);
      count.incrementAndGet();
      newest.accumulateAndGet(Integer.parseInt(Stage.body(message)), Math::max);
      holders.remove(message.getQueueId(), this);
      return ConsumeOrderlyStatus.SUCCESS;
    }
  }
}
