import java.util.List;
import java.util.function.Consumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** For RocketMQ and for HalfMQ alike. All threads share one producer. */
final class RocketClient implements Load.Client, TransactionListener {
    private static final String TOPIC = "load";

    private final TransactionMQProducer producer = new TransactionMQProducer("load-producers");
    private final DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("load-consumers");

    RocketClient(int port, Consumer<byte[]> arrived) throws Exception {
        producer.setNamesrvAddr("127.0.0.1:" + port);
        producer.setSendMsgTimeout(30_000);
        producer.setTransactionListener(this);
        producer.start();
        // This creates the topic. A consumer that finds no route would wait half a minute for its next look.
        producer.send(new Message(TOPIC, new byte[Long.BYTES]));
        for (int tries = 0; tries < 300 && !hasRoute(); tries++) {
            Thread.sleep(100);
        }

        consumer.setNamesrvAddr("127.0.0.1:" + port);
        consumer.subscribe(TOPIC, "*");
        consumer.setPullBatchSize(1024);
        consumer.setPullThresholdForQueue(10_000);
        consumer.setConsumeConcurrentlyMaxSpan(20_000);
        consumer.setConsumeMessageBatchMaxSize(64);
        consumer.setConsumeThreadMin(2);
        consumer.setConsumeThreadMax(2);
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(message -> arrived.accept(message.getBody()));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
    }

    private boolean hasRoute() {
        try {
            return !producer.fetchPublishMessageQueues(TOPIC).isEmpty();
        } catch (Exception missing) {
            return false;
        }
    }

    @Override
    public void transact(int thread, List<byte[]> bodies) throws Exception {
        SendStatus status = producer.sendMessageInTransaction(new Message(TOPIC, bodies.get(0)), null).getSendStatus();
        if (status != SendStatus.SEND_OK || bodies.size() != 1) {
            throw new IllegalStateException(status + ", with " + bodies.size() + " messages");
        }
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        return LocalTransactionState.COMMIT_MESSAGE;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return LocalTransactionState.COMMIT_MESSAGE;
    }

    @Override
    public void close() {
        consumer.shutdown();
        producer.shutdown();
    }
}
