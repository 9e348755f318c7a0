import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** Makes the calls of RocketMQ's dashboard and exporter, and checks the figures that they get. */
final class Watching {
  private static final int MESSAGES = 10;
  private static final int PATIENCE = Stage.PATIENCE_MS;

  private final DefaultMQAdminExt admin;
  private final String name;
  private final String address;

  private Watching(Stage stage) throws Exception {
    name = stage.name;
    admin = stage.placed(new DefaultMQAdminExt(PATIENCE));
    admin.start();
    address = admin.examineBrokerClusterInfo().getBrokerAddrTable().get("halfmq").selectBrokerAddr();
  }

  static void watch(Stage stage) throws Exception {
    DefaultMQProducer producer = stage.producer();
    stage.createTopic(producer, "halfmq", 1);
    long start = System.currentTimeMillis();
    stage.sendAll(producer, Stage.numbers(0, MESSAGES));
    DefaultMQPushConsumer consumer = stage.consumer();
    consumer.setPersistConsumerOffsetInterval(100);
    List<MessageExt> seen = Stage.awaitSize(Stage.collect(consumer), MESSAGES);

    Watching watching = new Watching(stage);
    watching.settings();
    watching.progress(start);
    watching.rates();
    watching.clients(consumer.buildMQClientId(), seen);
  }

  private void settings() throws Exception {
    Stage.expect("the topics", admin.fetchTopicsByCLuster("DefaultCluster").getTopicList(),
        Set.of(name, "%RETRY%" + name));
    Stage.expect("the queues",
        admin.getAllTopicConfig(address, PATIENCE).getTopicConfigTable().get(name).getWriteQueueNums(), 1);
    Stage.expect("one topic's queues", admin.examineTopicConfig(address, name).getReadQueueNums(), 1);
    Stage.expect("the retries",
        admin.getAllSubscriptionGroup(address, PATIENCE).getSubscriptionGroupTable().get(name).getRetryMaxTimes(), 15);
    var group = admin.examineSubscriptionGroupConfig(address, name);
    group.setRetryMaxTimes(3);
    admin.createAndUpdateSubscriptionGroupConfig(address, group);
    Stage.expect("the new retries", admin.examineSubscriptionGroupConfig(address, name).getRetryMaxTimes(), 3);
    Stage.expect("the delay levels", admin.getBrokerConfig(address).getProperty("messageDelayLevel"), "1s 90s");
    Stage.expect("the name server's port", admin.getNameServerConfig(null).get(address).getProperty("listenPort"),
        address.substring(address.lastIndexOf(':') + 1));
  }

  private void progress(long start) throws Exception {
    MessageQueue queue = new MessageQueue(name, "halfmq", 0);
    Stage.await("the offset", () -> admin.examineConsumeStats(name, name).computeTotalDiff() == 0);
    Stage.expect("the retry topic's queues", admin.examineTopicStats("%RETRY%" + name).getOffsetTable().size(), 1);
    long oldest = admin.earliestMsgStoreTime(queue);
    Stage.expect("the oldest message is of this run", oldest >= start && oldest <= System.currentTimeMillis(), true);
    var span = admin.queryConsumeTimeSpan(name, name).get(0);
    Stage.expect("the span", List.of(span.getMinTimeStamp(), span.getConsumeTimeStamp(), span.getDelayTime()),
        List.of(oldest, span.getMaxTimeStamp(), 0L));
    Stage.expect("the entries", admin.queryConsumeQueue(address, name, 0, 7, 32, name).getQueueData().size(), 3);

    admin.cloneGroupOffset(name, "copy", name, false);
    Stage.expect("the copy's offset",
        admin.examineConsumeStats("copy").getOffsetTable().get(queue).getConsumerOffset(), (long) MESSAGES);
    var all = admin.fetchConsumeStatsInBroker(address, false, PATIENCE);
    Stage.expect("the groups and their lag", List.of(all.getConsumeStatsList().size(), all.getTotalDiff()),
        List.of(2, 0L));
  }

  private void rates() throws Exception {
    Map<String, String> keys = Map.of("TOPIC_PUT_NUMS", name, "GROUP_GET_NUMS", name + "@" + name,
        "BROKER_PUT_NUMS", "DefaultCluster", "BROKER_GET_NUMS", "DefaultCluster");
    for (String counter : keys.keySet()) {
      Stage.expect(counter, admin.viewBrokerStatsData(address, counter, keys.get(counter)).getStatsHour().getSum(),
          (long) MESSAGES);
    }
    Stage.expect("the retries",
        admin.viewBrokerStatsData(address, "SNDBCK_PUT_NUMS", name + "@" + name).getStatsDay().getSum(), 0L);
    Map<String, String> figures = admin.fetchBrokerRuntimeStats(address).getTable();
    Stage.expect("the totals", List.of(figures.get("msgPutTotalTodayNow"), figures.get("msgGetTotalTodayNow")),
        List.of("10", "10"));
    Stage.expect("the bytes", admin.viewBrokerStatsData(address, "TOPIC_PUT_SIZE", name).getStatsHour().getSum(),
        Long.parseLong(figures.get("putMessageSizeTotal")));
  }

  private void clients(String consumer, List<MessageExt> seen) throws Exception {
    MessageQueue queue = new MessageQueue(name, "halfmq", 0);
    Stage.await("the producer's heartbeat", () -> admin.getAllProducerInfo(address).getData().containsKey(name));
    Stage.expect("the producers", admin.examineProducerConnectionInfo(name, name).getConnectionSet().size(), 1);
    Stage.expect("the consumer has the queue",
        admin.getConsumerRunningInfo(name, consumer, false).getMqTable().containsKey(queue), true);
    Stage.expect("the consumer's own offset", admin.getConsumeStatus(name, name, "").get(consumer).get(queue),
        (long) MESSAGES);
    String id = ((MessageClientExt) seen.get(0)).getOffsetMsgId();
    Stage.expect("the result of a message that is handed over",
        admin.consumeMessageDirectly(name, consumer, name, id).getConsumeResult().name(), "CR_SUCCESS");
    Stage.expect("that message", Stage.body(seen.get(MESSAGES)), Stage.body(seen.get(0)));
    Stage.expectRefusal("no consumer", () -> admin.getConsumerRunningInfo(name, "nobody", false));
  }
}
