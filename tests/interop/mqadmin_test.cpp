#include <fstream>
#include <regex>

#include "tests/interop/clients.hpp"

namespace halfmq::test {
namespace {

// With each run of white space as one blank. mqadmin exits 0 even when it fails.
std::string mqadmin(const RocketMqClients& clients, const std::string& release, Strings arguments) {
  std::filesystem::create_directories(clients.home() / "conf");
  std::ofstream(clients.home() / "conf/logback_tools.xml") << "<configuration/>";
  arguments.insert(arguments.begin(), "org.apache.rocketmq.tools.command.MQAdminStartup");
  arguments.insert(arguments.end(), {"-n", clients.name_server()});
  // Its timeout of 5 s cannot be set, and on a busy machine runs out while it loads its classes. Every command here
  // can be repeated.
  std::string output;
  for (int attempt = 0; attempt < 4; ++attempt) {
    output = run_to_success(clients.java(release, arguments));
    if (!std::regex_search(output, std::regex("Remoting(Timeout|SendRequest|Connect)Exception"))) break;
  }
  std::istringstream printed(output);
  std::string words;
  for (std::string word; printed >> word;) words.append(word).append(" ");
  return words;
}

TEST_CASE("mqadmin manages topics", "[interop]") {
  const BrokerProcess broker;
  const RocketMqClients clients(broker);
  const std::string release = EACH_JAVA_RELEASE;
  const auto ask = [&](const Strings& arguments) { return mqadmin(clients, release, arguments); };

  CHECK_THAT(ask({"clusterList"}),
             Mentions("DefaultCluster halfmq 0 " + clients.name_server() + " HalfMQ") && !Mentions("Exception"));
  CHECK_THAT(ask({"updateTopic", "-c", "DefaultCluster", "-t", "orders", "-r", "2", "-w", "2"}), Mentions("success"));
  send_all(broker, "orders", numbers(1, 3));
  CHECK_THAT(ask({"updateTopic", "-b", clients.name_server(), "-t", "orders"}), Mentions("success"));
  CHECK(admin_of(broker).topic("orders")->queue_sizes == std::vector<std::uint64_t>{2, 1, 0, 0, 0, 0, 0, 0});
  CHECK(ask({"topicList"}) == "orders ");
  CHECK_THAT(ask({"topicRoute", "-t", "orders"}), Mentions(clients.name_server()) && Mentions(R"("writeQueueNums":8)"));
  CHECK_THAT(ask({"topicStatus", "-t", "orders"}), Mentions("halfmq 0 0 2 2") && Mentions("halfmq 7 0 0"));
  CHECK_THAT(ask({"deleteTopic", "-c", "DefaultCluster", "-t", "orders"}), Mentions("from NameServer success"));
  CHECK(admin_of(broker).topic("orders").error().code == ErrorCode::not_found);
}

TEST_CASE("mqadmin manages groups, and finds messages", "[interop]") {
  const BrokerProcess broker;
  const RocketMqClients clients(broker);
  const std::string release = EACH_JAVA_RELEASE;
  const auto ask = [&](const Strings& arguments) { return mqadmin(clients, release, arguments); };
  const std::string ids = lines_of(run_to_success(clients.scenario(release, "write"))).at(2);

  CHECK_THAT(ask({"updateSubGroup", "-c", "DefaultCluster", "-g", "stock"}), Mentions("success"));
  CHECK(admin_of(broker).group("stock").ok());
  CHECK(cli(broker, {"consume", "orders", "--group", "stock", "--count", "5"}).status == 0);
  CHECK_THAT(ask({"consumerProgress", "-g", "stock"}),
             Mentions("orders halfmq 1 20 5 15 ") && Mentions("Diff Total: 15"));
  CHECK_THAT(ask({"resetOffsetByTime", "-g", "stock", "-t", "orders", "-s", "1"}), Mentions("halfmq 1 0 "));
  CHECK(progress(broker, "stock").backlog == 20);
  CHECK_THAT(ask({"resetOffsetByTime", "-g", "stock", "-t", "orders", "-s", "now"}), Mentions("halfmq 1 20 "));
  CHECK(progress(broker, "stock").backlog == 0);

  CHECK_THAT(ask({"queryMsgByKey", "-t", "orders", "-k", "order-2"}), Mentions(ids.substr(0, ids.find(' ')) + " 1 2 "));
  // Only the broker's own id: given the client's, mqadmin first dials the address that it seems to hold.
  Strings by_id{"queryMsgById", "-i", ids.substr(ids.find(' ') + 1)};
  if (release == "java5") by_id.insert(by_id.end(), {"-t", "orders"});
  const std::string found = ask(by_id);
  CHECK_THAT(found, Mentions("Keys: [order-2 all]") && Mentions("Queue Offset: 2 "));
  std::smatch body;  // It is saved to a file.
  REQUIRE(std::regex_search(found, body, std::regex("Message Body Path: (\\S+)")));
  CHECK(harness::read_file(body.str(1)) == "2 订单");
  std::filesystem::remove(body.str(1));

  CHECK_THAT(ask({"deleteSubGroup", "-c", "DefaultCluster", "-g", "stock"}),
             Mentions("success") && !Mentions("Exception"));
  CHECK(admin_of(broker).group("stock").error().code == ErrorCode::not_found);
}

}  // namespace
}  // namespace halfmq::test
