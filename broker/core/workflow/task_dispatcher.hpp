#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <set>
#include <vector>

#include "broker/core/common/host.hpp"
#include "broker/core/common/timers.hpp"
#include "broker/core/workflow/rules.hpp"
#include "broker/state/base/sharded_map.hpp"
#include "broker/state/tables/workflows.hpp"

namespace halfmq::broker {

// A participant's connection, as the core sees it. It must not call back into the core.
class Participant {
 public:
  virtual ~Participant() = default;
  // Whether it can take a command now. After saying no, it must have TaskDispatcher::resume() called once it can.
  [[nodiscard]] virtual bool is_ready() = 0;
  virtual void command(const wire::Command& command) = 0;
  virtual void evicted(const std::string& reason) = 0;
};

// The work that a step needs from a participant. `state` says whether that is to act, to confirm or to undo.
struct Task {
  Serial serial{};
  rules::StepIndex step = 0;
  wire::Workflow::StepState state{};

  [[nodiscard]] static Task from(const wire::Task& task) { return {Serial{task.serial()}, task.step(), task.state()}; }
  friend auto operator<=>(const Task&, const Task&) = default;
  friend std::size_t hash_value(const Task& task) { return boost::hash_value(std::pair(raw(task.serial), task.step)); }
};

// Hands the tasks of steps to the participants of their services. It writes no record: a task follows from its
// workflow's state, so it cannot be skipped, expire or be given up, and after a restart it is handed out again.
//
// A task is waiting for its retry, in line for a participant, or held by one. Each service has its own lines.
class TaskDispatcher {
 public:
  TaskDispatcher(const Workflows& workflows, Host& host, Duration stuck_after)
      : workflows_(workflows), host_(host), stuck_after_(stuck_after) {}

  // Schedules the task for `due`. This replaces an earlier offer of the task, even if a participant holds that one.
  void offer(Task task, Time due);
  // Stops handing out the task. A participant that holds it still owes a report.
  void withdraw(Task task);

  // Throws a Refusal.
  void attach(Participant& participant, const wire::Serve& serve);
  // These do nothing if the participant is not attached. detach() returns the tasks that the participant held, which
  // the caller must offer again.
  void renew(Participant& participant);
  void renew_all();
  void resume(Participant& participant);
  [[nodiscard]] std::vector<Task> detach(Participant& participant);
  // Frees the credit that the task took. Returns true if this participant is the task's current holder.
  bool release(Participant& participant, Task task);

  // A participant whose lease has run out, or null. The caller must detach it.
  [[nodiscard]] Participant* lapsed() const { return leases_.due(host_.now()).value_or(nullptr); }
  // The workflows that need a person, with their steps that have failed too often or waited too long.
  [[nodiscard]] const std::map<Serial, std::set<rules::StepIndex>>& stuck() const { return stuck_; }
  [[nodiscard]] bool is_served(const std::string& service) const;
  // Whether the task's latest offer has been handed out.
  [[nodiscard]] bool is_held(Task task) const {
    const Offer* offer = offers_.find(task);
    return offer != nullptr && offer->holder != nullptr;
  }
  // Whether a participant still owes a report on any task of that step.
  [[nodiscard]] bool is_at_work(const std::string& service, Serial serial, rules::StepIndex step) const;

  void advance();
  [[nodiscard]] Time next_deadline() const {
    return std::min({retries_.next(), leases_.next(), becoming_stuck_.next()});
  }

 private:
  using Line = Timers<Task>;

  // The tasks of one kind that a participant holds, which count against its credit.
  struct Hands {
    boost::unordered_flat_map<Task, std::size_t> held;  // The size of each task's command.
    std::size_t bytes = 0;
  };

  struct Member {
    Participant* participant = nullptr;
    wire::Serve terms;
    Timers<Participant*>::Timer lease;
    Line own;  // Phase two of the branches that it has prepared. In MariaDB, no other connection can do that.
    Hands work;
    Hands phase_two;
  };

  struct Service {
    Line work;
    Line phase_two;
    std::vector<Member*> members;
    std::size_t turn = 0;
  };

  struct Offer {
    Line::Timer place;  // In retries_, or in a line.
    const Member* holder = nullptr;
    Line::Timer stuck_timer;
  };

  [[nodiscard]] const wire::Workflow& workflow_of(Task task) const {
    return workflows_.open().at(task.serial).workflow;
  }
  void line_up(Task task, Offer& offer);
  void serve(Service& service);
  [[nodiscard]] bool hand_out(Line& line, Member& member, Hands& hands);

  const Workflows& workflows_;
  Host& host_;
  Duration stuck_after_;
  Line retries_;
  Line becoming_stuck_;
  std::map<Serial, std::set<rules::StepIndex>> stuck_;
  Timers<Participant*> leases_;
  std::map<std::string, Service, std::less<>> services_;
  std::map<Participant*, Member> members_;
  std::set<std::string, std::less<>> to_serve_;
  ShardedMap<Task, Offer> offers_;
  wire::Command command_;  // Reused, to keep its buffers.
};

}  // namespace halfmq::broker
