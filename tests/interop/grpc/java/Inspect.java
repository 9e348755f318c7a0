import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentSkipListMap;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;

/**
 * Usage: Inspect ENDPOINT. As ../../java/Inspecting.java, for the gRPC client. The group "pushed" must allow one retry.
 */
public final class Inspect {
  private static final int KINDS = 6;
  private static final Map<String, String> LINES = new ConcurrentSkipListMap<>();

  private Inspect() { }

  public static void main(String[] arguments) throws Exception {
    Tour tour = new Tour(arguments);
    Producer producer = tour.producer(half -> {
      if (!Tour.body(half).equals("checked")) {
        return TransactionResolution.UNKNOWN;
      }
      note("0 check", half);
      return TransactionResolution.COMMIT;
    });
    producer.send(Tour.message("plain").setTag("paid").setKeys("k1", "k2").addProperty("note", "n").build());
    producer.send(Tour.message("large" + " ".repeat(4 * 1024 * 1024 - 5000)).build());
    producer.send(Tour.message("fifo").setMessageGroup("customer").build());
    producer.send(Tour.message("delayed").setDeliveryTimestamp(System.currentTimeMillis() + 2000).build());
    Tour.half(producer, "committed").commit();
    Tour.half(producer, "checked");

    tour.pushConsumer("pushed", "orders", view -> {
      note(view.getDeliveryAttempt() == 1 ? "1 first" : "2 retry", view);
      return ConsumeResult.FAILURE;
    });
    SimpleConsumer reader = tour.simpleConsumer("readers", "%DLQ%pushed", FilterExpression.SUB_ALL);
    for (int read = 0; read < KINDS; read++) {
      note("3 letter", Tour.next(reader, Duration.ofHours(1)));
    }
    LINES.forEach((what, seen) -> Tour.OUT.println(what + ":" + seen));
    Runtime.getRuntime().halt(0);
  }

  private static void note(String step, MessageView view) {
    StringBuilder seen = new StringBuilder(String.format(
        " topic=%s attempt=%d tag=%s keys=%s group=%s deliveryTimestamp=%s bornHost=%s born=%d",
        view.getTopic(), view.getDeliveryAttempt(), view.getTag().orElse(null), String.join(",", view.getKeys()),
        view.getMessageGroup().orElse(null), view.getDeliveryTimestamp().orElse(null),
        view.getBornHost().contains(".") && view.getBornHost().matches("[0-9.:]+") ? "<address>" : "<name>",
        view.getBornTimestamp()));
    new TreeMap<>(view.getProperties()).forEach((name, value) -> seen.append(" " + name + "=" + value));
    LINES.putIfAbsent(Tour.body(view).strip() + " " + step, seen.toString().replaceAll("(HALFMQ_\\w+)=\\S+", "$1=<any>")
        .replace(view.getMessageId().toString(), "<msgId>").replaceAll("=\\d{13}\\b", "=<time>"));
  }
}
