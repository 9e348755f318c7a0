import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** A transactional channel for each thread, and persistent messages in one durable classic queue. */
final class RabbitClient implements Load.Client {
    private static final String QUEUE = "load";
    private static final int ACKNOWLEDGED_TOGETHER = 100;

    private final Connection producing;
    private final Connection consuming;
    private final List<Channel> channels = new ArrayList<>();

    RabbitClient(int port, int count, Consumer<byte[]> arrived) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setHost("127.0.0.1");
        factory.setPort(port);
        producing = factory.newConnection();
        consuming = factory.newConnection();

        Channel reading = consuming.createChannel();
        reading.queueDeclare(QUEUE, true, false, false, null);
        reading.basicQos(2000);
        reading.basicConsume(QUEUE, false, (tag, delivery) -> {
            arrived.accept(delivery.getBody());
            long number = delivery.getEnvelope().getDeliveryTag();
            if (number % ACKNOWLEDGED_TOGETHER == 0) {
                reading.basicAck(number, true);
            }
        }, tag -> { });
        for (int index = 0; index < count; index++) {
            channels.add(producing.createChannel());
            channels.get(index).txSelect();
        }
    }

    @Override
    public void transact(int index, List<byte[]> bodies) throws IOException {
        Channel channel = channels.get(index);
        for (byte[] body : bodies) {
            channel.basicPublish("", QUEUE, MessageProperties.MINIMAL_PERSISTENT_BASIC, body);
        }
        channel.txCommit();
    }

    @Override
    public void close() throws IOException {
        producing.close();
        consuming.close();
    }
}
