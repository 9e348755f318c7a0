// Clients of a SimBroker, with a verb for each request.
#pragma once

#include "tests/support/sim_broker.hpp"

namespace halfmq::test {

struct Outgoing {
  std::string topic;
  std::string body;
  std::string ordering_key;
  Duration delay{};
  std::string tag;
  Strings keys;
  std::map<std::string, std::string> properties;
};

[[nodiscard]] wire::Request hello();
[[nodiscard]] std::string body_of(const std::string& content);
[[nodiscard]] wire::Request verdict(TxnId id, wire::TransactionState state);

class SimOperator : public SimConnection {
 public:
  explicit SimOperator(SimBroker& broker);
  void reconnect();

  std::string create_topic(const std::string& name, std::uint32_t queues = 0);
  std::string delete_topic(const std::string& name);
  std::string create_group(const std::string& name, std::uint32_t max_attempts, Duration first_delay = {},
                           Duration max_delay = {});
  std::string update_group(const std::string& name, const std::function<void(wire::GroupSettings&)>& change);
  // These return the count of messages, or the refusal.
  std::string skip(const std::string& group, broker::Time to) { return seek(group, to, false, false); }
  std::string rewind(const std::string& group, broker::Time to, bool force = false) {
    return seek(group, to, true, force);
  }
  std::string set_filter(const std::string& group, const std::string& topic, const Strings& tags);
  std::string delete_group(const std::string& name);
  [[nodiscard]] wire::Topics::Topic topic(const std::string& name);
  [[nodiscard]] Strings topics();
  [[nodiscard]] wire::Groups::Group group(const std::string& name);
  [[nodiscard]] wire::Transactions::Transaction transaction(TxnId id);
  [[nodiscard]] std::vector<TxnId> open_transactions();

  std::string cancel(broker::MessageId id);
  [[nodiscard]] std::vector<broker::MessageId> find(const std::string& key);
  [[nodiscard]] wire::Trace trace(broker::MessageId id);
  // The message's state, and then each group's standing: "VISIBLE stock:RETRYING".
  [[nodiscard]] std::string where_is(broker::MessageId id);

  // These act on all of the group's dead letters, or on that of message `id`. redrive() and purge() return the count,
  // or the refusal.
  [[nodiscard]] std::vector<wire::DeadLetters::DeadLetter> dead_letters(const std::string& group);
  std::string redrive(const std::string& group, std::optional<broker::MessageId> id = {});
  std::string purge(const std::string& group, std::optional<broker::MessageId> id = {});

 private:
  std::string seek(const std::string& group, broker::Time to, bool rewind, bool force);
  std::string handle_letters(wire::Request& request, wire::Letters& letters, const std::string& group,
                             std::optional<broker::MessageId> id);
};

class SimProducer : public SimConnection {
 public:
  explicit SimProducer(SimBroker& broker, Strings checkers = {"default"}, std::string group = "shop");
  // Claims the same instance again.
  void reconnect();

  [[nodiscard]] TxnId next_id() { return {instance_, ++sequence_}; }
  [[nodiscard]] static wire::Request send_request(TxnId id, const std::vector<Outgoing>& messages);
  [[nodiscard]] wire::Request prepare_request(TxnId id, const std::vector<Outgoing>& messages) const;

  // These require success.
  TxnId send(const std::string& topic, const std::string& body, const std::string& ordering_key = "");
  void send_all(const std::string& topic, const Strings& bodies);
  TxnId send_batch(const std::vector<Outgoing>& messages);
  TxnId prepare(const std::string& topic, const std::string& body) { return prepare_all({{topic, body}}); }
  TxnId prepare_all(const std::vector<Outgoing>& messages);

  // Claims the id, which the producer's later prepares carry.
  std::string claim(const std::string& transactional_id);

  std::string commit(TxnId id) { return attempt(verdict(id, wire::COMMITTED)); }
  std::string roll_back(TxnId id) { return attempt(verdict(id, wire::ROLLED_BACK)); }
  std::string answer(TxnId id, wire::CheckAnswer::Answer answer);

  // The ids in the checks that have come since the last call.
  [[nodiscard]] std::vector<TxnId> take_checks();

 private:
  Strings checkers_;
  std::string group_;
  std::string transactional_id_;
  broker::InstanceId instance_{};
  std::uint64_t sequence_ = 0;
};

struct Membership {
  std::string group = "stock";
  std::string topic = "orders";
  std::uint32_t credit = 100;
  std::uint32_t concurrency = 1;
  Duration lease = 1h;
  Strings tags;
  Strings more_topics;
  bool broadcast = false;
  broker::Time start;
  Duration dedup_window{};
  std::optional<std::string> selector;
};

class SimConsumer : public SimConnection {
 public:
  explicit SimConsumer(SimBroker& broker, Membership membership = {});
  [[nodiscard]] static wire::Request subscribe_request(const Membership& membership);
  void reconnect();
  void subscribe();
  void leave();
  void heartbeat();

  // Returns the bodies that have come since the last call. The consumer holds them, and later calls name them by body.
  Strings take();
  // Returns the bodies whose acknowledgement the broker did not accept.
  Strings ack(const Strings& bodies);
  std::string fail(const std::string& body) { return attempt(fail_request(taken_.at(body))); }
  [[nodiscard]] wire::Request fail_request(const wire::Delivery& delivery) const;
  [[nodiscard]] const wire::Delivery& last_delivery_of(const std::string& body) const { return taken_.at(body); }

  [[nodiscard]] wire::Request ack_request() const;
  // Adds the acknowledgement to a send.
  [[nodiscard]] wire::Request with_ack(wire::Request send, const std::string& body) const;

  // Takes and acknowledges until nothing more comes.
  Strings drain();

 private:
  SimBroker& sim_;
  Membership membership_;
  std::uint64_t id_;
  std::uint64_t group_id_ = 0;
  std::map<std::string, wire::Delivery> taken_;
};

}  // namespace halfmq::test
