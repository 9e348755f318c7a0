import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.UUID;
import javax.sql.DataSource;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.postgresql.ds.PGSimpleDataSource;

/**
 * An order service and a stock service on RocketMQ's own client. Either, and the broker, may be killed at any time.
 *
 * <p>Usage: JdbcShop NAME_SERVER JDBC_URL (orders COUNT | stock)
 *
 * <p>The database needs the tables from "halfmq schema postgresql", and jdbc_orders and jdbc_deductions, each with the
 * text column order_id.
 */
public final class JdbcShop {
  /** On a busy machine, loading its classes takes the client longer than its default of 3 s, and start() throws. */
  private static final int REQUEST_TIMEOUT_MS = 60_000;

  private JdbcShop() { }

  public static void main(String[] arguments) throws MQClientException, InterruptedException {
    PGSimpleDataSource database = new PGSimpleDataSource();
    database.setUrl(arguments[1]);
    if (arguments[2].equals("stock")) {
      takeStock(arguments[0], database);
    } else {
      placeOrders(arguments[0], database, Integer.parseInt(arguments[3]));
    }
  }

  /** It stays up afterwards, to answer checks. */
  private static void placeOrders(String nameServer, DataSource database, int count)
      throws MQClientException, InterruptedException {
    TransactionMQProducer producer = new TransactionMQProducer("checkout");
    producer.setNamesrvAddr(nameServer);
    producer.setMqClientApiTimeout(REQUEST_TIMEOUT_MS);
    MarkedTransactions transactions = new MarkedTransactions(database, producer);
    producer.start();
    for (int placed = 0; placed < count;) {
      String order = UUID.randomUUID().toString();
      MarkedTransactions.Work work = connection -> insert(connection, "INSERT INTO jdbc_orders VALUES (?)", order);
      try {
        if (transactions.transact("orders", order.getBytes(UTF_8), work) == LocalTransactionState.COMMIT_MESSAGE) {
          placed++;
        }
      } catch (MQClientException brokerIsAway) {
        Thread.sleep(100); // The work has not run.
      }
    }
    System.out.println("placed " + count);
    Thread.sleep(Long.MAX_VALUE);
  }

  private static void takeStock(String nameServer, DataSource database) throws MQClientException {
    DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("stock");
    consumer.setNamesrvAddr(nameServer);
    consumer.setMqClientApiTimeout(REQUEST_TIMEOUT_MS);
    consumer.subscribe("orders", "*");
    consumer.registerMessageListener(new Deduplicating(database, "stock", (connection, message) ->
        insert(connection, "INSERT INTO jdbc_deductions VALUES (?)", new String(message.getBody(), UTF_8))));
    consumer.start();
  }

  private static void insert(Connection connection, String sql, String order) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      statement.setString(1, order);
      statement.executeUpdate();
    }
  }
}
