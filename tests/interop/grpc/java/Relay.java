import java.nio.ByteBuffer;
import java.time.Duration;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;

/** Usage: Relay ENDPOINT FROM TO. Sends every message of one topic on to another as it came, until it is killed. */
public final class Relay {
  private Relay() { }

  public static void main(String[] arguments) throws Exception {
    Tour tour = new Tour(arguments[0]);
    Producer producer = tour.producer(half -> TransactionResolution.UNKNOWN);
    SimpleConsumer consumer = tour.simpleConsumer("relay", arguments[1], FilterExpression.SUB_ALL);
    while (true) {
      MessageView view = Tour.next(consumer, Duration.ofHours(1));
      ByteBuffer received = view.getBody();
      byte[] body = new byte[received.remaining()];
      received.get(body);
      MessageBuilder copy = Tour.CLIENTS.newMessageBuilder().setTopic(arguments[2]).setBody(body)
          .setKeys(view.getKeys().toArray(String[]::new));
      view.getTag().ifPresent(copy::setTag);
      view.getMessageGroup().ifPresent(copy::setMessageGroup);
      view.getProperties().forEach(copy::addProperty);
      producer.send(copy.build());
      consumer.ack(view);
    }
  }
}
