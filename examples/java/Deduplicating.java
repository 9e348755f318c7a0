import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.time.Duration;
import java.util.List;
import javax.sql.DataSource;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.common.message.MessageExt;

/** Has each message take effect once in PostgreSQL, however often it is delivered. */
final class Deduplicating implements MessageListenerConcurrently {
  /** It must neither commit nor roll back. */
  interface Handler {
    void handle(Connection connection, MessageExt message) throws SQLException;
  }

  private static final System.Logger LOG = System.getLogger(Deduplicating.class.getName());
  private static final Duration KEPT = Duration.ofDays(7);
  private static final String BARRIER =
      "INSERT INTO halfmq_dedup (consumer_group, dedup_key, expires_at) VALUES (?, ?, ?)"
      + " ON CONFLICT (consumer_group, dedup_key) DO UPDATE SET repeats = halfmq_dedup.repeats + 1 RETURNING repeats";

  private final DataSource database;
  private final String group;
  private final Handler handler;

  Deduplicating(DataSource database, String group, Handler handler) {
    this.database = database;
    this.group = group;
    this.handler = handler;
  }

  @Override
  public ConsumeConcurrentlyStatus consumeMessage(List<MessageExt> messages, ConsumeConcurrentlyContext context) {
    try (Connection connection = database.getConnection()) {
      connection.setAutoCommit(false);
      for (MessageExt message : messages) {
        if (isNew(connection, message)) {
          Savepoint savepoint = connection.setSavepoint();
          handler.handle(connection, message);
          connection.releaseSavepoint(savepoint); // Fails if the handler has swallowed an error.
        }
      }
      connection.commit();
      return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
    } catch (SQLException failure) {
      LOG.log(System.Logger.Level.WARNING, "the message will be retried", failure);
      return ConsumeConcurrentlyStatus.RECONSUME_LATER;
    }
  }

  private boolean isNew(Connection connection, MessageExt message) throws SQLException {
    // HalfMQ's own SDK uses these keys, so that the group can change its protocol. RocketMQ has only msgId.
    String id = message.getUserProperty("HALFMQ_ID");
    boolean isNew = record(connection, id != null ? id : message.getMsgId());
    // A send that its client has retried is stored twice, under two ids and one dedup id.
    String dedupIds = message.getUserProperty("HALFMQ_DEDUP_IDS");
    for (String dedupId : dedupIds != null ? dedupIds.split(" ") : new String[0]) {
      isNew &= record(connection, message.getTopic() + " " + dedupId);
    }
    return isNew;
  }

  /** Returns false if the key was recorded already. */
  private boolean record(Connection connection, String key) throws SQLException {
    try (PreparedStatement barrier = connection.prepareStatement(BARRIER)) {
      barrier.setString(1, group);
      barrier.setBytes(2, key.getBytes(UTF_8));
      barrier.setLong(3, System.currentTimeMillis() + KEPT.toMillis());
      try (ResultSet row = barrier.executeQuery()) {
        row.next();
        return row.getLong(1) == 0;
      }
    }
  }
}
