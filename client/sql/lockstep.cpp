#include "client/sql/lockstep.hpp"

#include "client/connection/client_status.hpp"
#include "client/connection/convert.hpp"
#include "client/sql/evidence.hpp"
#include "client/sql/local_transaction.hpp"

namespace halfmq::client {
namespace {

using namespace std::chrono_literals;
using wire::GenerationVerdict;

constexpr std::chrono::seconds kPeriod{1};
// The database may be one generation ahead, so it takes two raises to reveal a broker that was restored.
constexpr int kRaisesThatShow = 2;
// Longer than the broker answers WAIT to a database that reports from a new place.
constexpr std::chrono::seconds kLongestWait{10};

// The client's other connections report an outage.
ConnectionOptions without_log(ConnectionOptions options) {
  options.log = nullptr;
  return options;
}

}  // namespace

Lockstep::Lockstep(Database& database, const std::string& identity, const Terms& terms, const Retention& retention)
    : database_(database),
      connection_(terms.connection),
      retention_(retention),
      witnesses_(std::min({retention.markers, retention.dedup, retention.steps})),
      channel_(without_log(terms.connection), {.welcomed = [this](const wire::Welcome& welcome) {
                 const std::lock_guard lock(mutex_);
                 broker_ = welcome.broker();
                 has_reconnected_ = true;
                 woken_.notify_all();
               }}) {
  report_.set_database(identity);
  report_.set_group(terms.group);
  report_.set_role(terms.role);
}

Status Lockstep::open() {
  if (Status opened = channel_.open(); !opened) return opened;
  const std::lock_guard lock(comparing_);
  for (const auto deadline = deadline_after(kLongestWait); channel_.has_started(); std::this_thread::sleep_for(100ms)) {
    std::unique_lock flags(mutex_);
    has_reconnected_ = false;
    flags.unlock();
    Status status = compare(kRaisesThatShow, channel_.options().timeout);
    if (status) break;
    if (status.error().code != ErrorCode::unavailable) return status;
    if (!connection_.require_broker && !channel_.connection_status()) break;
    if (Clock::now() > deadline) return status;
  }
  is_open_ = true;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  return {};
}

void Lockstep::stop_raising() {
  std::call_once(stopping_, [this] {
    thread_ = {};
    const std::lock_guard lock(comparing_);
    report_.set_role(wire::GenerationReport::PRODUCER);
    listener_ = nullptr;
  });
}

void Lockstep::close() {
  stop_raising();
  channel_.close();
}

void Lockstep::run(const std::stop_token& stop) {
  for (bool is_last = false, has_failed = false; !is_last;) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, stop, kPeriod, [this] { return has_reconnected_; });
    is_last = stop.stop_requested();
    const bool is_eventful = std::exchange(has_reconnected_, false) || is_last;
    lock.unlock();

    const std::lock_guard comparing(comparing_);
    const Status status = compare(is_eventful ? kRaisesThatShow : 1, kPeriod);
    const bool fails = !status && status.error().code == ErrorCode::unavailable && channel_.connection_status();
    if (!std::exchange(has_failed, fails) && fails)
      log(connection_, LogLevel::warning,
          "comparing the database with the broker failed, and will be tried again: " + status.error().message);
  }
}

Status Lockstep::compare(int raises, std::chrono::milliseconds patience) try {
  if (!channel_.has_started()) return channel_.await_start(Clock::now());
  if (!is_judged_) raises = kRaisesThatShow;
  const auto begun_at = Clock::now();
  const std::uint64_t generation_before = report_.generation();
  report_.clear_floor();
  for (written_.reset();;) {
    const auto verdict = read_and_report(patience);
    if (!verdict)
      return verdict.error().code == ErrorCode::unavailable ? verdict.error() : conclude(verdict.error(), begun_at);
    report_.set_floor(verdict->generation());
    switch (verdict->standing()) {
      case GenerationVerdict::READ_AGAIN:
        continue;
      case GenerationVerdict::ADOPTED:
        write_generation(verdict->generation());
        continue;
      case GenerationVerdict::WAIT:
        return Error{ErrorCode::unavailable, verdict->reason()};
      case GenerationVerdict::HELD:
        std::ignore = conclude(Error{ErrorCode::unavailable, verdict->reason()}, begun_at);
        if (!verdict->has_inquiry()) return {};
        answer(verdict->inquiry());
        continue;
      case GenerationVerdict::IN_STEP:
        break;
      default:
        witnesses_.forget_all();
        return conclude(Error{ErrorCode::conflict, verdict->reason()}, begun_at);
    }
    report_.set_trusts_place(true);
    witnesses_.forget_before(verdict->generation());
    // If a database has many clients, it is enough that one raises the generation each second.
    const bool another_has_raised = !written_ && raises == 1 && report_.generation() != generation_before;
    if (raises-- == 0 || another_has_raised || report_.generation() < verdict->generation())
      return conclude({}, begun_at);
    write_generation(verdict->generation() + 1);
  }
} catch (...) {
  return Error{ErrorCode::unavailable, describe_current_exception()};
}

bool Lockstep::read_database(std::uint64_t broker) {
  witnesses_.close_batch();
  const SqlStatement read = sql::read_generation(database_.dialect(), static_cast<std::int64_t>(broker));
  // A replica that has not been promoted may lack rows that its primary has, so only a server that can be written to
  // counts. SQLite has no replicas, and a transaction there would wait for the write lock.
  LocalTransaction transaction(database_, Database::Purpose::background);
  const auto file = database_.dialect() == Dialect::sqlite ? database_.acquire(Database::Purpose::background) : nullptr;
  const SqlResult row =
      file ? file->run(read) : transaction.begin(Isolation::read_committed, {sql::require_writable(), read});
  if (row.rows.empty() || row.text() != report_.database())
    throw Exception({ErrorCode::conflict, "the database is no longer the one that was attached; restart the service"});

  const auto generation = static_cast<std::uint64_t>(row.number(0, 1));
  if (const std::string place = row.text(0, 3).substr(0, wire::kMaxErrorBytes); place != report_.place()) {
    const auto tell = [this](std::string_view line) { log(connection_, LogLevel::error, line); };
    if (witnesses_.find_lost(file ? *file : transaction.connection(), tell)) report_.set_has_lost_rows(true);
    report_.set_place(place);
    report_.set_trusts_place(false);
  } else if (generation > report_.generation()) {
    report_.set_trusts_place(true);
  }
  witnesses_.note_generation(generation);
  report_.set_broker(broker);
  report_.set_generation(generation);
  report_.set_written_at(row.number(0, 2));
  report_.set_is_durable(written_ == generation);
  report_.set_secret(static_cast<std::uint64_t>(row.number(0, 5)));
  return row.number(0, 4) > 0;
}

Result<GenerationVerdict> Lockstep::read_and_report(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  const std::uint64_t broker = broker_;
  lock.unlock();
  bool has_other_brokers = false;
  try {
    has_other_brokers = read_database(broker);
  } catch (const Exception& other_database) {
    return other_database.error();
  }

  wire::Request request;
  *request.mutable_report_generation() = report_;
  const auto response =
      channel_.call(request, {CallKind::this_connection, Channel::WhenFull::admit, deadline_after(patience)});
  if (!response) return response.error();
  report_.set_has_lost_rows(false);
  lock.lock();
  seen_ = {broker, response->generation().generation(), timestamp(response->generation().resumed_at()),
           has_other_brokers, report_.place()};
  return response->generation();
}

void Lockstep::answer(const wire::Inquiry& inquiry) {
  gather_evidence(database_, report_.broker(), inquiry, [this](wire::Evidence evidence) {
    wire::Request request;
    *evidence.mutable_from() = report_;
    evidence.set_markers_ms(to_wire(retention_.markers));
    evidence.set_steps_ms(to_wire(retention_.steps));
    *request.mutable_evidence() = std::move(evidence);
    channel_.call(request, {CallKind::this_connection, Channel::WhenFull::admit}).value();
  });
  report_.set_answered(inquiry.id());
}

void Lockstep::write_generation(std::uint64_t generation) {
  LocalTransaction transaction(database_, Database::Purpose::background);
  const SqlResult result = transaction.begin(
      Isolation::read_committed,
      sql::write_generation(database_.dialect(), report_.database(), static_cast<std::int64_t>(report_.broker()),
                            static_cast<std::int64_t>(report_.generation()), static_cast<std::int64_t>(generation),
                            wall_clock()));
  transaction.commit();
  written_ = result.changed > 0 ? generation : 0;
}

Status Lockstep::conclude(Status standing, Clock::time_point begun_at) {
  std::unique_lock lock(mutex_);
  judged_at_ = begun_at;
  const bool has_changed = std::exchange(standing_, standing).ok() != standing.ok();
  lock.unlock();
  const bool is_first = !std::exchange(is_judged_, true);
  if (standing && has_changed && !is_first) log(connection_, LogLevel::warning, "the database is in use again");
  if (!standing && (has_changed || is_first) && is_open_)
    log(connection_, LogLevel::error, "stopped: " + standing.error().message);
  if (has_changed && listener_) listener_(standing.ok());
  return standing;
}

ClientStatus Lockstep::status() const {
  if (!channel_.owner().is_this_process()) return {};
  const std::lock_guard lock(mutex_);
  return status_of(standing_);
}

Status Lockstep::standing() const {
  const std::lock_guard lock(mutex_);
  return standing_ ? Status() : Error{ErrorCode::unavailable, standing_.error().message};
}

Status Lockstep::confirm(Clock::time_point since) {
  const auto is_fresh = [&] {
    const std::lock_guard lock(mutex_);
    return judged_at_ >= since;
  };
  // The caller's connection may have come back sooner than ours, or the database may be waiting at a new place.
  for (const auto deadline = deadline_after(kLongestWait / 2); !is_fresh(); std::this_thread::sleep_for(20ms)) {
    const std::lock_guard comparing(comparing_);
    if (is_fresh()) break;
    Status status = compare(0, kLongestWait / 2);
    if (is_fresh()) break;
    if (Clock::now() > deadline) return status;
  }
  return standing();
}

Lockstep::Seen Lockstep::seen() const {
  const std::lock_guard lock(mutex_);
  return seen_;
}

void Lockstep::on_change(std::function<void(bool)> listener) {
  const std::lock_guard comparing(comparing_);
  if (!standing()) listener(false);
  listener_ = std::move(listener);
}

}  // namespace halfmq::client
