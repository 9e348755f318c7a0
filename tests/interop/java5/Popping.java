import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;

/**
 * Usage: Popping NAME_SERVER NAME. Uses what only version 5 has: it recalls a message, and pops the others. It prints
 * each delivery, always fails "poison", and runs until it is killed.
 */
public final class Popping {
  private Popping() { }

  public static void main(String[] arguments) throws Exception {
    Stage stage = new Stage(arguments[0], arguments[1]);
    DefaultMQProducer producer = stage.producer();
    Message timer = stage.message("recalled");
    timer.setDelayTimeSec(3600);
    SendResult sent = producer.send(timer);
    Stage.expect("the recalled id", producer.recallMessage(stage.name, sent.getRecallHandle()), sent.getMsgId());
    for (String body : List.of("paid", "other", "poison")) {
      Message message = stage.message(body);
      message.putUserProperty("kind", body);
      producer.send(message);
    }

    DefaultMQPushConsumer consumer = stage.consumer();
    consumer.subscribe(stage.name, MessageSelector.bySql("kind STARTSWITH 'p'"));
    consumer.setClientRebalance(false);
    consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
      String body = Stage.body(messages.get(0));
      System.out.println("popped " + body + " " + messages.get(0).getReconsumeTimes());
      return body.equals("poison")
          ? ConsumeConcurrentlyStatus.RECONSUME_LATER : ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
    });
    consumer.start();
  }
}
