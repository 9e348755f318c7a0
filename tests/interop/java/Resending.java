import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;

/** Sends one message twice, as the client does when a reply is lost. Usage: Resending NAME_SERVER */
public final class Resending {
  private static final int TIMEOUT_MS = 60_000;

  private Resending() { }

  public static void main(String[] arguments) throws Exception {
    DefaultMQProducer producer = new DefaultMQProducer("resending");
    producer.setNamesrvAddr(arguments[0]);
    producer.setMqClientApiTimeout(TIMEOUT_MS);
    producer.start();
    Message message = new Message("orders", "resent".getBytes(UTF_8));
    producer.send(message, TIMEOUT_MS);
    producer.send(message, TIMEOUT_MS);
    System.out.println("sent twice");
    Thread.sleep(Long.MAX_VALUE);
  }
}
