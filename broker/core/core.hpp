// The broker's rules, which only the leader runs. The core has no socket, disk, clock, thread or random source of its
// own.
//
//   request -> a part decides -> Journal appends a record -> State applies it -> the parts react to its effects
//
// The core is built from the state alone, and stores nothing that a restart would miss.
#pragma once

#include "broker/core/faces.hpp"
#include "broker/core/lease/leases.hpp"
#include "broker/core/pull/face.hpp"
#include "broker/core/retention/expirer.hpp"

namespace halfmq::broker {

struct CoreOptions {
  CheckOptions checks;
  PublishLimits limits;
  Retention retention;
  SpaceLimits space;
  WorkflowLimits workflows;
  // For how long a new leader lets producers reconnect before it takes any of them for gone.
  Duration return_time{};
  bool has_test_clock = false;  // Clients may call Core::skip().
};

// Owns the parts that apply the rules, and passes the effects of each record on to them.
class Core {
 public:
  Core(State& state, storage::LogTail& tail, SelectableSource& selectables, Host& host, const CoreOptions& options);

  [[nodiscard]] const State& state() const { return journal_.state(); }
  [[nodiscard]] ProduceFace& produce() { return produce_; }
  [[nodiscard]] Dispatcher& dispatcher() { return dispatcher_; }
  [[nodiscard]] PullFace& pull() { return pull_; }
  [[nodiscard]] Leases& leases() { return leases_; }
  [[nodiscard]] WorkflowFace& workflows() { return workflows_; }
  [[nodiscard]] AdminFace& admin() { return admin_; }
  [[nodiscard]] const Journal& journal() const { return journal_; }

  // Does the work that requests, loaded pages and the passing of time have made possible. Call it after a request or a
  // page load, and no later than next_deadline().
  // While `is_congested` (the disk is far behind), no delayed message is released: millions can fall due together.
  void advance(bool is_congested);
  [[nodiscard]] Time next_deadline(bool is_congested) const;

  // Makes due whatever would fall due within `time`, except that connected clients keep their leases. Throws a Refusal
  // unless the broker has a test clock.
  void skip(Duration time);

 private:
  friend class Leader;  // Leader measures the disk space, and its compactor writes records too.

  void react_to(const Effects& effects);

  Host& host_;
  bool has_test_clock_;
  Journal journal_;
  Space space_;
  TimeIndex time_index_;
  Catalog catalog_;
  Generations generations_;
  Matcher matcher_;
  Traffic traffic_;
  Failures failures_;
  OffsetEpochs epochs_;
  Dispatcher dispatcher_;
  PullFace pull_;
  Leases leases_{pull_};
  ProduceFace produce_;
  Expirer expirer_;
  WorkflowFace workflows_;
  AdminFace admin_;
  std::vector<TopicId> grown_topics_;  // Since the last advance(), so that a batch of sends is delivered together.
};

}  // namespace halfmq::broker
