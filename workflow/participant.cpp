#include "halfmq/participant.hpp"

#include <algorithm>
#include <atomic>
#include <random>

#include "client/closing.hpp"
#include "client/connection/client_status.hpp"
#include "client/connection/convert.hpp"
#include "client/sql/cleaner.hpp"
#include "client/sql/schema.hpp"
#include "client/workflow_calls.hpp"
#include "proto/text.hpp"
#include "workflow/local_steps.hpp"
#include "workflow/task_receiver.hpp"
#include "workflow/two_phase.hpp"

namespace halfmq {
namespace {

using client::TaskReceiver;
using wire::Report;
using wire::Workflow;

constexpr std::uint32_t kMaxBatch = 1000;
constexpr std::uint32_t kMaxConcurrency = 1000;
// Enough for the next batches to arrive while one is being done and another reported.
constexpr std::uint32_t kBatchesAhead = 4;
// From this attempt on, a command runs alone, so that if it kills the process, no other command is blamed.
constexpr std::uint32_t kSuspectAttempt = 3;

wire::Serve terms_of(const ParticipantOptions& options, const client::AttachedDatabase& attached) {
  std::random_device random;
  wire::Serve terms;
  terms.set_service(options.service);
  terms.set_database(attached.identity());
  terms.set_participant(std::uniform_int_distribution<std::uint64_t>(1)(random));
  terms.set_credit(std::min(kBatchesAhead * options.batch * options.concurrency, wire::kMaxCredit));
  terms.set_lease_ms(client::to_wire(options.lease));
  terms.set_reports_generations(true);
  return terms;
}

// Builds the command for a branch's action. The broker sends none, since a branch acts by itself.
wire::Command action_of(const Branch& branch, const Workflow& workflow, std::uint32_t place) {
  wire::Command command;
  command.mutable_task()->set_serial(workflow.serial());
  command.mutable_task()->set_step(place);
  command.mutable_task()->set_state(Workflow::ACTING);
  command.set_workflow(workflow.id());
  command.set_mode(workflow.mode());
  command.set_name(branch.step);
  command.set_key(branch.key);
  command.set_input(branch.input);
  command.set_attempt(1);
  command.set_checksum(workflow.steps(static_cast<int>(place)).checksum());
  return command;
}

}  // namespace

class Participant::Service {
 public:
  Service(const ParticipantOptions& options, client::Closing closing,
          std::shared_ptr<client::AttachedDatabase> attached, const std::vector<StepDefinition>& steps)
      : options_(options),
        closing_(std::move(closing)),
        attached_(std::move(attached)),
        terms_(terms_of(options, *attached_)),
        sender_(options.connection, options.service, {{attached_->checker_name(), attached_->checker()}}),
        barrier_(*attached_, sender_, steps),
        local_(*attached_, sender_, barrier_, options.transact),
        two_phase_(*attached_, sender_, barrier_),
        tasks_(options.connection, terms_) {}
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() { std::ignore = close(); }

  Status open(bool has_two_phase) {
    if (Status status = sender_.open(); !status) return status;
    if (Status status = two_phase_.open(has_two_phase); !status) return status;
    try {
      // Upgrade only once the search for orphans runs, since an orphaned prepared transaction would keep the table
      // locked.
      client::sql::upgrade_table(attached_->database(), "halfmq_step");
    } catch (const SqlError& error) {
      return Error{ErrorCode::database, std::string("cannot attach the database: ") + error.what()};
    }
    if (Status status = tasks_.open(); !status) return status;
    attached_->lockstep().on_change([this](bool is_in_step) { tasks_.suspend(!is_in_step); });
    cleaner_.emplace(attached_, sender_, client::Cleaner::Role::participant);
    for (std::uint32_t thread = 0; thread < options_.concurrency; ++thread) {
      threads_.emplace_back([this] { work(); });
      // One phase-two thread always runs: an earlier version of the service may have left prepared transactions.
      if (has_two_phase || thread == 0) threads_.emplace_back([this] { do_phase_two(); });
    }
    return {};
  }

  Status close() {
    if (Status usable = sender_.channel().owner().require(); !usable) return usable;
    if (Status usable = closing_.unless_abandoned(); !usable) return usable;
    return finish();
  }

  static Status close(const std::shared_ptr<Service>& service, std::chrono::milliseconds timeout) {
    if (Status usable = service->sender_.channel().owner().require(); !usable) return usable;
    service->closed_ = true;
    return service->closing_.within(
        timeout, [service] { return service->finish(); },
        [&] {
          service->attached_->watchdog().ring_all();
          std::ignore = service->tasks_.close(client::Closing::kFarewell);
        });
  }

  [[nodiscard]] ClientStatus status() {
    return client::combined(client::combined(tasks_.status(), sender_.channel().status()),
                            attached_->lockstep().status());
  }

  Status finish() {
    closed_ = true;
    tasks_.stop();
    const std::lock_guard lock(mutex_);
    threads_.clear();
    cleaner_.reset();
    attached_->lockstep().stop_raising();
    return tasks_.close(options_.connection.timeout);
  }

  Result<std::string> take_part(Workflow::Mode mode, const Branch& branch) {
    if (closed_) return Error{ErrorCode::closed, "the participant has been closed"};
    if (barrier_.find(mode, branch.step) == nullptr) {
      return Error{ErrorCode::invalid, "the service has no " + std::string(to_string(static_cast<WorkflowMode>(mode))) +
                                           " step " + wire::in_quotes(branch.step)};
    }
    if (const Status status = sender_.channel().may_block(); !status) return status.error();
    if (const Status status = sender_.await_start({}); !status) return status.error();
    if (const Status status = attached_->lockstep().standing(); !status) return status.error();
    auto request = join_request(mode, branch);
    auto workflow = client::call_workflow(sender_.channel(), request);
    if (!workflow) return workflow.error();
    const auto place = client::place_of(request.workflow().join().step(), workflow.value());
    if (!place) return place.error();
    const auto step = [&] { return workflow->steps().at(static_cast<int>(place.value())); };

    if (step().progress().state() == Workflow::ACTING)
      workflow = act_and_vote(action_of(branch, workflow.value(), place.value()));
    return workflow ? Result<std::string>(step().result()) : workflow.error();
  }

 private:
  [[nodiscard]] wire::Request join_request(Workflow::Mode mode, const Branch& branch) const {
    auto request = client::workflow_request(branch.workflow);
    auto& join = *request.mutable_workflow()->mutable_join();
    join.set_mode(mode);
    auto& step = *join.mutable_step();
    step.set_service(options_.service);
    step.set_name(branch.step);
    step.set_key(branch.key);
    step.set_input(branch.input);
    step.set_database(terms_.database());
    step.set_participant(terms_.participant());
    return request;
  }

  Result<Workflow> act_and_vote(wire::Command command) {
    const bool prepares = command.mode() == Workflow::TWO_PHASE;
    const Report report =
        prepares ? two_phase_.prepare(command, options_.transact.isolation) : local_.run({&command, 1}).items(0);
    if (report.ending() == Report::FAILED) return Error{ErrorCode::database, report.text()};

    auto request = client::workflow_request(command.workflow());
    auto& vote = *request.mutable_workflow()->mutable_vote();
    vote.set_serial(command.task().serial());
    vote.set_step(command.task().step());
    vote.set_refused(report.ending() == Report::REFUSED);
    vote.set_result(report.text());
    vote.set_reuses_id(report.reuses_id());
    auto workflow = client::call_workflow(sender_.channel(), request);
    const Status status = workflow ? client::unless_rolled_back(workflow.value()) : Status();
    if (status) return workflow;
    if (prepares && report.ending() == Report::DONE) {
      // The rollback may have come before the prepare. If this fails, the search for orphans finds it.
      command.mutable_task()->set_state(Workflow::UNDOING);
      std::ignore = two_phase_.finish(command);
    }
    return status.error();
  }

  // Fails the commands unless the broker that gave them is in step with the database. A restored broker could otherwise
  // undo steps of workflows that have committed.
  bool may_obey(std::span<const wire::Command> commands) {
    Status status = sender_.await_start({});
    if (status) status = attached_->lockstep().confirm(tasks_.connected_at());
    if (status) return true;
    wire::Reports reports;
    for (const wire::Command& command : commands)
      *reports.add_items() = client::report_on(command, Report::FAILED, status.error().message);
    tasks_.report(std::move(reports));
    return false;
  }

  void work() {
    const auto is_suspect = [](const wire::Command& command) { return command.attempt() >= kSuspectAttempt; };
    for (std::vector<wire::Command> taken; !(taken = tasks_.take(TaskReceiver::Line::work, options_.batch)).empty();) {
      if (!may_obey(taken)) continue;
      for (auto first = taken.begin(); first != taken.end();) {
        const auto end = is_suspect(*first) ? std::next(first) : std::find_if(first, taken.end(), is_suspect);
        report({first, end}, local_.run({first, end}));
        first = end;
      }
    }
  }

  void do_phase_two() {
    for (std::vector<wire::Command> taken; !(taken = tasks_.take(TaskReceiver::Line::phase_two, 1)).empty();) {
      if (!may_obey(taken)) continue;
      wire::Reports reports;
      *reports.add_items() = two_phase_.finish(taken.front());
      report(taken, std::move(reports));
    }
  }

  void report(std::span<const wire::Command> commands, wire::Reports reports) {
    for (std::size_t index = 0; const Report& report : reports.items()) {
      const wire::Command& command = commands[index++];
      if (report.ending() != Report::FAILED) continue;
      sender_.channel().warn("step " + command.name() + " of workflow " + command.workflow() +
                             " failed: " + report.text());
    }
    tasks_.report(std::move(reports));
  }

  ParticipantOptions options_;
  client::Closing closing_;
  std::shared_ptr<client::AttachedDatabase> attached_;
  wire::Serve terms_;
  client::Sender sender_;
  client::Barrier barrier_;
  client::LocalSteps local_;
  client::TwoPhase two_phase_;
  TaskReceiver tasks_;
  std::optional<client::Cleaner> cleaner_;
  std::atomic<bool> closed_ = false;
  std::mutex mutex_;  // Held while closing.
  std::vector<std::jthread> threads_;
};

Result<Participant> Participant::start(ParticipantOptions options, std::shared_ptr<Database> database,
                                       const std::vector<StepDefinition>& steps) {
  if (const auto violation = wire::check_name("service", options.service)) return client::from_wire(*violation);
  if (options.batch == 0 || options.batch > kMaxBatch || options.concurrency == 0 ||
      options.concurrency > kMaxConcurrency)
    return Error{ErrorCode::invalid, "the batch and the concurrency must each be from 1 to 1000"};
  if (const Status status = client::Barrier::check(steps); !status) return status.error();
  client::Closing closing(options.connection.log);
  auto attached =
      client::AttachedDatabase::open(std::move(database), options.retention,
                                     {options.connection, options.service, wire::GenerationReport::PARTICIPANT});
  if (!attached) return attached.error();

  auto service = std::make_unique<Service>(options, std::move(closing), std::move(attached).value(), steps);
  const bool has_two_phase = std::ranges::count(steps, WorkflowMode::two_phase, &StepDefinition::mode) > 0;
  if (const Status status = service->open(has_two_phase); !status) return status.error();
  return Participant(std::move(service));
}

Participant::Participant(std::unique_ptr<Service> service)
    : service_(client::owned_by_this_process(std::move(service))) {}
Participant::Participant(Participant&& other) noexcept = default;
Participant& Participant::operator=(Participant&& other) noexcept = default;
Participant::~Participant() = default;

Result<std::string> Participant::try_branch(const Branch& branch) { return service_->take_part(Workflow::TCC, branch); }

Result<std::string> Participant::prepare_branch(const Branch& branch) {
  return service_->take_part(Workflow::TWO_PHASE, branch);
}

Status Participant::close() { return service_->close(); }
Status Participant::close(std::chrono::milliseconds timeout) { return Service::close(service_, timeout); }
ClientStatus Participant::status() const { return service_->status(); }

}  // namespace halfmq
