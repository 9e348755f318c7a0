import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A producer has one transaction open at a time, so each thread has its own, which keeps to one partition. */
final class KafkaClient implements Load.Client {
    private static final String TOPIC = "load";
    private static final int PARTITIONS = 4;

    private final List<KafkaProducer<byte[], byte[]>> producers = new ArrayList<>();
    private final Thread reader;
    private volatile boolean closed;

    KafkaClient(int port, int count, Consumer<byte[]> arrived) {
        String server = "127.0.0.1:" + port;
        for (int index = 0; index < count; index++) {
            producers.add(new KafkaProducer<>(
                    Map.of("bootstrap.servers", server, "transactional.id", "load-" + index, "linger.ms", 5,
                            "batch.size", 1 << 17, "buffer.memory", 1 << 20, "retry.backoff.ms", 2,
                            "enable.metrics.push", false),
                    new ByteArraySerializer(), new ByteArraySerializer()));
        }
        producers.parallelStream().forEach(KafkaProducer::initTransactions);
        producers.get(0).partitionsFor(TOPIC);
        reader = new Thread(() -> read(server, arrived));
        reader.start();
    }

    private void read(String server, Consumer<byte[]> arrived) {
        try (KafkaConsumer<byte[], byte[]> consumer = new KafkaConsumer<>(
                Map.of("bootstrap.servers", server, "group.id", "load", "isolation.level", "read_committed",
                        "auto.offset.reset", "earliest", "auto.commit.interval.ms", 100, "max.poll.records", 5000),
                new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(IntStream.range(0, PARTITIONS).mapToObj(one -> new TopicPartition(TOPIC, one)).toList());
            while (!closed) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> arrived.accept(record.value()));
            }
        }
    }

    @Override
    public void transact(int index, List<byte[]> bodies) {
        KafkaProducer<byte[], byte[]> producer = producers.get(index);
        producer.beginTransaction();
        bodies.forEach(body -> producer.send(new ProducerRecord<>(TOPIC, index % PARTITIONS, null, body)));
        producer.commitTransaction();  // This flushes, so nothing lingers.
    }

    @Override
    public void close() throws InterruptedException {
        closed = true;
        producers.forEach(KafkaProducer::close);
        reader.join();
    }
}
