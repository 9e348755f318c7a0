#include "halfmq/producer.hpp"

#include "client/connection/client_status.hpp"
#include "client/connection/convert.hpp"
#include "producer/producer_state.hpp"

namespace halfmq {
namespace {

using client::Channel;
using WhenFull = Channel::WhenFull;

constexpr auto kDefaultChecker = "default";

Channel::Terms terms_of(WhenFull when_full, std::optional<std::chrono::milliseconds> timeout) {
  return {.when_full = when_full, .deadline = timeout ? std::optional(client::deadline_after(*timeout)) : std::nullopt};
}

client::Sender::Checker adapt(Checker checker) {
  return {[checker = std::move(checker)](const wire::Check& asked, std::uint64_t) {
    Check check{.id = client::from_wire(asked.id()),
                .prepared_at = client::timestamp(asked.prepared_at()),
                .number = asked.number()};
    for (const auto& half : asked.messages())
      check.messages.push_back(client::decode_message(half.topic(), half.content()));
    const Verdict verdict = checker(check);
    if (verdict == Verdict::commit) return wire::CheckAnswer::COMMIT;
    return verdict == Verdict::roll_back ? wire::CheckAnswer::ROLL_BACK : wire::CheckAnswer::UNKNOWN;
  }};
}

}  // namespace

Result<Producer> Producer::connect(ProducerOptions options) {
  if (!options.group.empty() || !options.checkers.empty() || !options.databases.empty()) {
    if (const auto violation = wire::check_name("group", options.group)) return client::from_wire(*violation);
  }
  auto state = std::make_unique<State>(options.connection.log);
  client::Sender::Checkers checkers;
  for (auto& [name, checker] : options.checkers) {
    state->checkers.insert(name);
    checkers[name] = adapt(std::move(checker));
  }
  for (const auto& database : options.databases) {
    auto attached = client::AttachedDatabase::open(
        database, options.retention, {options.connection, options.group, wire::GenerationReport::PRODUCER});
    if (!attached) return attached.error();
    checkers[attached.value()->checker_name()] = attached.value()->checker();
    state->databases[database.get()].attached = attached.value();
  }

  state->sender = std::make_shared<client::Sender>(std::move(options.connection), options.group, std::move(checkers),
                                                   std::move(options.transactional_id));
  if (const Status status = state->sender->open(); !status) return status.error();
  for (auto& [database, one] : state->databases) {
    one.cleaner = std::make_unique<client::Cleaner>(one.attached, *state->sender, client::Cleaner::Role::producer);
    one.watch = std::make_unique<client::MarkerWatch>(*one.attached, *state->sender);
  }
  return Producer(std::move(state));
}

Producer::Producer(std::unique_ptr<State> state) : state_(client::owned_by_this_process(std::move(state))) {}
Producer::Producer(Producer&& other) noexcept = default;
Producer& Producer::operator=(Producer&& other) noexcept = default;

// Closes before any member is destroyed, since the callbacks of pending calls may use the producer.
Producer::~Producer() {
  if (state_) close();
}

Result<MessageId> Producer::send(Message message, const SendOptions& options) {
  return state_->sender->channel().await<Result<MessageId>>(
      [&](auto done) { return state_->send(std::move(message), options, WhenFull::wait, std::move(done)); });
}

Status Producer::send_async(Message message, Callback<Result<MessageId>> done, const SendOptions& options) {
  return state_->send(std::move(message), options, WhenFull::refuse, std::move(done).plain());
}

Batch Producer::batch() { return Batch(state_->sender); }

Status Producer::cancel(const MessageId& id) {
  auto request = client::cancel_request(id);
  return Status(state_->sender->channel().call(request, {}));
}

Result<Transaction> Producer::prepare(std::vector<Message> messages, const TransactionOptions& options) {
  return state_->sender->channel().await<Result<Transaction>>(
      [&](auto done) { return state_->prepare(std::move(messages), options, WhenFull::wait, std::move(done)); });
}

Status Producer::prepare_async(std::vector<Message> messages, Callback<Result<Transaction>> done,
                               const TransactionOptions& options) {
  return state_->prepare(std::move(messages), options, WhenFull::refuse, std::move(done).plain());
}

Result<Transaction> Producer::prepare_for_hook(std::vector<Message> messages, const TransactionOptions& options) {
  if (state_->checkers.empty()) return Error{ErrorCode::invalid, "execute() needs a producer with a checker"};
  return prepare(std::move(messages), options);
}

Result<TransactionInfo> Producer::outcome(const TransactionId& id) {
  wire::Request request;
  client::to_wire(id, *request.mutable_show_transaction());
  const auto response = state_->sender->channel().call(request, {.kind = client::CallKind::query});
  if (!response) return response.error();
  return client::from_wire(response->transactions().items().at(0));
}

Status Producer::flush() {
  Channel& channel = state_->sender->channel();
  return channel.flush(client::deadline_after(channel.options().timeout));
}

void Producer::close() {
  if (state_->sender->channel().owner().is_this_process() && state_->closing.unless_abandoned()) state_->close();
}

Status Producer::close(std::chrono::milliseconds timeout) {
  Channel& channel = state_->sender->channel();
  if (Status allowed = channel.may_block(); !allowed) return allowed;
  const auto finish = [state = state_] {
    state->close();
    return Status();
  };
  return state_->closing.within(timeout, finish, [&] { channel.close(); });
}

ClientStatus Producer::status() const {
  ClientStatus status = state_->sender->channel().status();
  for (const auto& [database, one] : state_->databases)
    status = client::combined(status, one.attached->lockstep().status());
  return status;
}

void Producer::State::close() {
  std::call_once(closed, [this] {
    for (auto& [database, one] : databases) {
      one.cleaner.reset();
      if (one.watch) one.watch->stop();
    }
    if (sender) sender->close();
    for (const auto& [database, one] : databases) one.attached->lockstep().close();
  });
}

Result<const Producer::State::Attachment*> Producer::State::find(const Database* database) const {
  if (const auto found = databases.find(database); found != databases.end()) return &found->second;
  return Error{ErrorCode::invalid, "the database is not among the producer's; list it in ProducerOptions::databases"};
}

Result<std::string> Producer::State::checker_for(const TransactionOptions& options) const {
  if (options.checker.empty() && checkers.size() == 1) return *checkers.begin();
  std::string name = options.checker.empty() ? kDefaultChecker : options.checker;
  // A producer without checkers relies on another process of its group.
  if (checkers.empty() || checkers.contains(name)) return name;
  return Error{ErrorCode::invalid, options.checker.empty()
                                       ? "the producer has several checkers; name one for the transaction"
                                       : "the producer has no checker named " + name};
}

Status Producer::State::send(Message message, const SendOptions& options, WhenFull when_full,
                             std::function<void(Result<MessageId>)> done) const {
  wire::Request request;
  client::to_wire(std::move(message), *request.mutable_send()->add_messages());
  return sender->send(std::move(request), terms_of(when_full, options.timeout),
                      [done = std::move(done)](const Result<TransactionId>& sent) {
                        if (done) sent ? done(MessageId{sent.value()}) : done(sent.error());
                      });
}

Status Producer::State::prepare(std::vector<Message> messages, const TransactionOptions& options, WhenFull when_full,
                                std::function<void(Result<Transaction>)> done) const {
  if (sender->group().empty()) return Error{ErrorCode::invalid, "a transaction needs a producer with a group"};
  auto checker = checker_for(options);
  if (!checker) return checker.error();
  const Channel::Terms terms = terms_of(when_full, options.timeout);
  if (Status started = sender->await_start(terms); !started) return started;
  return sender->prepare(
      {sender->next_id(), std::move(messages), std::move(checker).value(), options.first_check_after}, terms,
      [this, done = std::move(done)](Result<client::Sender::Running> prepared) {
        if (done) prepared ? done(Transaction(sender, std::move(prepared).value())) : done(prepared.error());
      });
}

}  // namespace halfmq
