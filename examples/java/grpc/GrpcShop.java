import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import javax.sql.DataSource;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.message.Message;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.Transaction;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.postgresql.ds.PGSimpleDataSource;

/**
 * ../JdbcShop.java on RocketMQ's gRPC client, with the same tables. A checker is not told the transaction's id, so the
 * marker has the message's.
 *
 * <p>Usage: GrpcShop ENDPOINTS JDBC_URL (orders COUNT | stock)
 */
public final class GrpcShop {
  private static final ClientServiceProvider CLIENTS = ClientServiceProvider.loadService();
  private static final System.Logger LOG = System.getLogger(GrpcShop.class.getName());
  private static final Duration KEPT = Duration.ofDays(7);
  private static final String MARK =
      "INSERT INTO halfmq_marker (transaction_id, outcome, broker, expires_at) VALUES (?, ?, 0, ?)"
      + " ON CONFLICT (transaction_id) DO UPDATE SET repeats = halfmq_marker.repeats + 1 RETURNING outcome";
  private static final String DEDUP =
      "INSERT INTO halfmq_dedup (consumer_group, dedup_key, expires_at) VALUES ('stock', ?, ?)"
      + " ON CONFLICT (consumer_group, dedup_key) DO UPDATE SET repeats = halfmq_dedup.repeats + 1 RETURNING repeats";

  private final DataSource database;

  private GrpcShop(DataSource database) {
    this.database = database;
  }

  public static void main(String[] arguments) throws ClientException, InterruptedException {
    PGSimpleDataSource database = new PGSimpleDataSource();
    database.setUrl(arguments[1]);
    GrpcShop shop = new GrpcShop(database);
    // On a busy machine, loading the client's classes takes longer than the default timeout.
    ClientConfiguration broker =
        ClientConfiguration.newBuilder().setEndpoints(arguments[0]).setRequestTimeout(Duration.ofSeconds(60)).build();
    if (arguments[2].equals("stock")) {
      CLIENTS.newPushConsumerBuilder().setClientConfiguration(broker).setConsumerGroup("stock")
          .setSubscriptionExpressions(Map.of("orders", FilterExpression.SUB_ALL)).setMessageListener(shop::takeStock)
          .build();
    } else {
      Producer producer = CLIENTS.newProducerBuilder().setClientConfiguration(broker).setTopics("orders")
          .setTransactionChecker(shop::check).build();
      for (int placed = 0; placed < Integer.parseInt(arguments[3]);) {
        placed += shop.placeOrder(producer) ? 1 : 0;
      }
      System.out.println("placed " + arguments[3]);
    }
    Thread.sleep(Long.MAX_VALUE); // A producer stays up to answer checks.
  }

  /** After any failure, the transaction is left to a check. */
  private boolean placeOrder(Producer producer) throws InterruptedException {
    String order = UUID.randomUUID().toString();
    Message message = CLIENTS.newMessageBuilder().setTopic("orders").setBody(order.getBytes(UTF_8)).build();
    try (Connection connection = database.getConnection()) {
      Transaction transaction = producer.beginTransaction();
      String id = producer.send(message, transaction).getMessageId().toString();
      connection.setAutoCommit(false);
      // First, so that a check waits for this transaction. If a check has come already, its marker stands.
      if (!query(connection, MARK, id, "committed", expiry()).equals("committed")) {
        return false;
      }
      query(connection, "INSERT INTO jdbc_orders VALUES (?) RETURNING 1", order);
      connection.commit();
      transaction.commit();
      return true;
    } catch (ClientException | SQLException | RuntimeException failure) {
      LOG.log(System.Logger.Level.WARNING, "the order may have failed: " + failure);
      Thread.sleep(100);
      return false;
    }
  }

  /** The check is a write: it finds the committed marker, or leaves one that keeps the transaction from committing. */
  private TransactionResolution check(MessageView half) {
    try (Connection connection = database.getConnection()) {
      String outcome = query(connection, MARK, half.getMessageId().toString(), "rolled back", expiry());
      return outcome.equals("committed") ? TransactionResolution.COMMIT : TransactionResolution.ROLLBACK;
    } catch (SQLException askAgain) {
      return TransactionResolution.UNKNOWN;
    }
  }

  private ConsumeResult takeStock(MessageView message) {
    List<String> keys = new ArrayList<>(List.of(message.getProperties().get("HALFMQ_ID")));
    for (String dedupId : message.getProperties().getOrDefault("HALFMQ_DEDUP_IDS", "").split(" ")) {
      if (!dedupId.isEmpty()) {
        keys.add(message.getTopic() + " " + dedupId);
      }
    }
    try (Connection connection = database.getConnection()) {
      connection.setAutoCommit(false);
      boolean isNew = true;
      for (String key : keys) {
        isNew &= query(connection, DEDUP, key.getBytes(UTF_8), expiry()).equals("0");
      }
      if (isNew) {
        String order = UTF_8.decode(message.getBody()).toString();
        query(connection, "INSERT INTO jdbc_deductions VALUES (?) RETURNING 1", order);
      }
      connection.commit();
      return ConsumeResult.SUCCESS;
    } catch (SQLException failure) {
      LOG.log(System.Logger.Level.WARNING, "the message will be retried", failure);
      return ConsumeResult.FAILURE;
    }
  }

  /** Returns the one value that the statement gives. */
  private static String query(Connection connection, String sql, Object... values) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      for (int index = 0; index < values.length; index++) {
        statement.setObject(index + 1, values[index]);
      }
      try (ResultSet row = statement.executeQuery()) {
        row.next();
        return row.getString(1);
      }
    }
  }

  private static long expiry() {
    return System.currentTimeMillis() + KEPT.toMillis();
  }
}
