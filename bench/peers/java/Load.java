import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/**
 * Drives a broker with a thread for each producer. Each line of input is a run, "THREADS MESSAGES RATE SECONDS", and
 * gets a line of JSON. So the JVM stays warm from run to run. A rate of 0 is a closed loop.
 */
public final class Load {
    /** A broker's client, with a consumer that acknowledges what it has handed on. */
    interface Client extends AutoCloseable {
        /** One transaction. Each producer is used by one thread. */
        void transact(int producer, List<byte[]> bodies) throws Exception;
    }

    private static final int BODY_BYTES = 1024;
    private static final int MAX_UNDELIVERED = 20_000;
    private static final long PATIENCE = TimeUnit.SECONDS.toNanos(30);

    private final long id = ThreadLocalRandom.current().nextLong();
    private final AtomicInteger begun = new AtomicInteger();
    private final BitSet seen = new BitSet();
    private final List<Long> latencies = new ArrayList<>();
    private volatile int delivered;
    private int duplicated;
    private long lastArrival;
    private volatile boolean probed;

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try {
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                String[] words = line.split(" ");
                int threads = Integer.parseInt(words[0]);
                Load load = new Load();
                String result;
                try (Client client = open(args[0], Integer.parseInt(args[1]), threads, load::arrived)) {
                    result = load.run(client, threads, Integer.parseInt(words[1]), Integer.parseInt(words[2]),
                            TimeUnit.SECONDS.toNanos(Long.parseLong(words[3])));
                }
                System.out.println(result);
            }
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private static Client open(String peer, int port, int producers, Consumer<byte[]> arrived) throws Exception {
        return switch (peer) {
            case "rocketmq" -> new RocketClient(port, arrived);
            case "kafka" -> new KafkaClient(port, producers, arrived);
            case "rabbitmq" -> new RabbitClient(port, producers, arrived);
            default -> throw new IllegalArgumentException(peer);
        };
    }

    private byte[] body(int number, long due) {
        return ByteBuffer.allocate(BODY_BYTES).putLong(id).putInt(number).putLong(due).array();
    }

    private synchronized void arrived(byte[] body) {
        ByteBuffer stamp = ByteBuffer.wrap(body);
        if (stamp.getLong() != id) {
            return;
        }
        int number = stamp.getInt();
        if (number < 0) {
            probed = true;
        } else if (seen.get(number)) {
            duplicated++;
        } else {
            seen.set(number);
            lastArrival = System.nanoTime();
            latencies.add(lastArrival - stamp.getLong());
            delivered++;
        }
    }

    private void await(Callable<Boolean> condition) throws Exception {
        for (long end = System.nanoTime() + PATIENCE; !condition.call() && System.nanoTime() < end;) {
            Thread.sleep(1);
        }
    }

    private String run(Client client, int threads, int messages, int rate, long duration) throws Exception {
        // So that no run pays for connecting, or for a rebalance.
        for (int producer = 0; producer < threads; producer++) {
            client.transact(producer, List.of(body(-1, 0)));
        }
        await(() -> probed);

        long start = System.nanoTime();
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        List<Future<Integer>> committed = new ArrayList<>();
        for (int thread = 0; thread < threads; thread++) {
            int producer = thread;
            committed.add(pool.submit(() -> produce(client, producer, messages, rate, start, start + duration)));
        }
        pool.shutdown();
        int sum = 0;
        for (Future<Integer> count : committed) {
            sum += count.get();
        }
        int total = sum;
        await(() -> delivered >= total);
        return report(total, start);
    }

    private int produce(Client client, int producer, int messages, int rate, long start, long end) throws Exception {
        for (int committed = 0;; committed += messages) {
            while (begun.get() - delivered > MAX_UNDELIVERED && System.nanoTime() < end) {
                Thread.sleep(1);
            }
            int first = begun.getAndAdd(messages);
            // With a rate, latency counts from when it was due, however late a thread was free.
            long due = rate == 0 ? System.nanoTime() : start + TimeUnit.SECONDS.toNanos(first) / rate;
            if (due >= end || System.nanoTime() > end + PATIENCE) {
                return committed;
            }
            while (System.nanoTime() < due) {
                LockSupport.parkNanos(due - System.nanoTime());
            }
            List<byte[]> bodies = new ArrayList<>();
            for (int index = 0; index < messages; index++) {
                bodies.add(body(first + index, due));
            }
            client.transact(producer, bodies);
        }
    }

    private synchronized String report(int committed, long start) {
        Collections.sort(latencies);
        return ("{\"txn_per_s\":%d,\"delivered\":%d,\"lost\":%d,\"duplicated\":%d,"
                + "\"latency_us\":{\"p50\":%d,\"p99\":%d}}")
                .formatted(TimeUnit.SECONDS.toNanos(delivered) / (lastArrival - start), delivered,
                        committed - delivered, duplicated, latencies.get(delivered / 2) / 1000,
                        latencies.get((int) (delivered * 0.99)) / 1000);
    }
}
