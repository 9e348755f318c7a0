import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintStream;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Usage: Scenarios NAME_SERVER SCENARIO NAME. Exits 0 if the broker did what the scenario expects. */
public final class Scenarios {
  private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);

  private interface Scenario {
    void run(Stage stage) throws Exception;
  }

  private static final Map<String, Scenario> ALL = Map.ofEntries(
      Map.entry("sends", Producing::sends),
      Map.entry("delays", Producing::delays),
      Map.entry("transactions", Producing::transactions),
      Map.entry("refusals", Producing::refusals),
      Map.entry("reused-message", Producing::reusedMessage),
      Map.entry("signed", Signing::signed),
      Map.entry("tags", Consuming::tags),
      Map.entry("rebalancing", Consuming::rebalancing),
      Map.entry("retries", Consuming::retries),
      Map.entry("orderly", Consuming::orderly),
      Map.entry("changed-tags", Steering::changedTags),
      Map.entry("resets", Steering::resets),
      Map.entry("stuck-orderly", Steering::stuckOrderly),
      Map.entry("broadcast", Consuming::broadcast),
      Map.entry("lite-pull", Consuming::litePull),
      Map.entry("selectors", Requesting::selectors),
      Map.entry("requests", Requesting::requests),
      Map.entry("plain-pull", Requesting::plainPull),
      Map.entry("namespaces", Requesting::namespaces),
      Map.entry("tracing", Requesting::tracing),
      Map.entry("watch", Watching::watch),
      // These are one side of a test whose other side is HalfMQ's own.
      Map.entry("inspect", Inspecting::inspect),
      Map.entry("write", Scenarios::write),
      Map.entry("read", Scenarios::read),
      Map.entry("leave-open", Scenarios::leaveOpen),
      Map.entry("leader-killed", FailingOver::leaderKilled));

  private Scenarios() { }

  public static void main(String[] arguments) {
    try {
      ALL.get(arguments[1]).run(new Stage(arguments[0], arguments[2]));
    } catch (Throwable failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  /** Sends 20 messages to one queue, every other one large enough to be compressed, and prints both ids of each. */
  private static void write(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    for (int number = 0; number < 20; number++) {
      Message message = stage.message(number + " 订单".repeat(number % 2 == 0 ? 1 : 5000));
      message.setTags("付款");
      message.setKeys(List.of("order-" + number, "all"));
      message.putUserProperty("number", Integer.toString(number));
      SendResult sent = producer.send(message, Stage.BY_NUMBER, 1);
      OUT.println(sent.getMsgId() + " " + sent.getOffsetMsgId());
    }
  }

  /** Prints each message, in the order of its queue, until the process is told to end. */
  private static void read(Stage stage) throws Exception {
    DefaultMQPushConsumer consumer = stage.consumer();
    consumer.setPersistConsumerOffsetInterval(100);
    consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
      MessageExt message = messages.get(0);
      OUT.println(String.join("|", Stage.body(message), message.getTags(), message.getKeys(),
          message.getUserProperty("note"), message.getUserProperty("HALFMQ_ID")));
      return ConsumeOrderlyStatus.SUCCESS;
    });
    Runtime.getRuntime().addShutdownHook(new Thread(consumer::shutdown));
    consumer.start();
    Thread.sleep(Long.MAX_VALUE);
  }

  private static void leaveOpen(Stage stage) throws Exception {
    TransactionMQProducer producer = new TransactionMQProducer(stage.name);
    producer.setTransactionListener(new TransactionListener() {
      @Override
      public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        return LocalTransactionState.UNKNOW;
      }

      @Override
      public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return LocalTransactionState.UNKNOW;
      }
    });
    stage.started(producer).sendMessageInTransaction(stage.message("left open"), null);
  }
}
