#pragma once

#include <map>

#include "broker/core/workflow/queries.hpp"

namespace halfmq::broker {

// A connection that waits for workflows, as the core sees it. It must not call back into the core.
class Waiter {
 public:
  virtual ~Waiter() = default;
  virtual void answer(std::uint64_t call, const wire::Workflow& workflow) = 0;
};

// The calls that wait for an open workflow. Each is answered once: when the workflow finishes, or the wait times out.
class Waiters {
 public:
  Waiters(const WorkflowQueries& queries, const Host& host) : queries_(queries), host_(host) {}

  void add(Waiter& waiter, std::uint64_t call, Serial serial, Duration patience) {
    const Entry entry{serial, ++added_};
    waits_.emplace_hint(waits_.end(), entry, Wait{&waiter, call, timers_.start(host_.now() + patience, entry)});
  }

  void remove(const Waiter& waiter) {
    std::erase_if(waits_, [&](const auto& wait) { return wait.second.waiter == &waiter; });
  }

  void finished(const wire::Workflow& workflow) {
    const Serial serial{workflow.serial()};
    for (auto wait = waits_.lower_bound({serial, 0}); wait != waits_.end() && wait->first.first == serial;
         wait = waits_.erase(wait))
      wait->second.waiter->answer(wait->second.call, workflow);
  }

  void advance() {
    for (int done = 0; done < kDuePerTurn; ++done) {
      const auto entry = timers_.due(host_.now());
      if (!entry) break;
      const auto wait = waits_.extract(*entry);
      wire::Workflow workflow = queries_.describe(entry->first);
      drop_inputs(workflow);
      wait.mapped().waiter->answer(wait.mapped().call, workflow);
    }
  }
  [[nodiscard]] Time next_deadline() const { return timers_.next(); }

 private:
  using Entry = std::pair<Serial, std::uint64_t>;

  struct Wait {
    Waiter* waiter;
    std::uint64_t call;
    Timers<Entry>::Timer timer;
  };

  const WorkflowQueries& queries_;
  const Host& host_;
  Timers<Entry> timers_;
  std::map<Entry, Wait> waits_;
  std::uint64_t added_ = 0;
};

}  // namespace halfmq::broker
