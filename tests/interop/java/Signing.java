import java.util.List;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** For a broker with users, of whom "shop" may use the stage's topic and group. */
final class Signing {
  private Signing() { }

  private static AclClientRPCHook as(String user, String password) {
    return new AclClientRPCHook(new SessionCredentials(user, password));
  }

  static void signed(Stage stage) throws Exception {
    AclClientRPCHook shop = as("shop", "shop's 密码");
    TransactionMQProducer producer = new TransactionMQProducer(stage.name, shop);
    producer.setTransactionListener(new TransactionListener() {
      @Override
      public LocalTransactionState executeLocalTransaction(Message message, Object state) {
        return (LocalTransactionState) state;
      }

      @Override
      public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return LocalTransactionState.COMMIT_MESSAGE;
      }
    });
    stage.started(producer).send(stage.message("plain"));
    producer.sendMessageInTransaction(stage.message("committed"), LocalTransactionState.COMMIT_MESSAGE);
    producer.sendMessageInTransaction(stage.message("checked"), LocalTransactionState.UNKNOW);
    Stage.expectRefusal("lacks the send right", () -> producer.send(new Message("rival", new byte[1])));
    DefaultMQProducer impostor = stage.started(new DefaultMQProducer("other", as("shop", "wrong")));
    Stage.expectRefusal("password is wrong", () -> impostor.fetchPublishMessageQueues(stage.name));
    Stage.expectRefusal("requires a user", () -> stage.producer().fetchPublishMessageQueues(stage.name));

    DefaultMQPushConsumer consumer =
        stage.placed(new DefaultMQPushConsumer(stage.name, shop, new AllocateMessageQueueAveragely()));
    consumer.subscribe(stage.name, "*");
    Stage.expect("the bodies", Stage.bodies(Stage.awaitSize(Stage.collect(consumer), 3)),
        List.of("checked", "committed", "plain"));
  }
}
