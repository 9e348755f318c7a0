#pragma once

#include <span>

#include "broker/access/caller.hpp"

namespace halfmq::broker {

// Checks the rights that depend on the state, or that several requests need. Each call throws a Refusal if the caller
// lacks the right, and may throw NotLoaded.
class Rights {
 public:
  Rights(const Caller& caller, const State& state) : caller_(caller), state_(state) {}

  void to_store(const wire::TransactionId& id, const std::string& transactional_id,
                const wire::Messages& messages) const;
  void to_act_as(std::uint64_t instance, const std::string& transactional_id) const;
  void to_decide(TxnId id, Right right) const;
  void to_settle(std::uint64_t group_id, std::span<const std::uint64_t> addresses) const;
  void to_settle(const wire::Acknowledge& acknowledge) const;
  void to_report(const wire::Task& task) const;
  void to_call(const wire::WorkflowCall& call) const;

 private:
  void to_call(const wire::Workflow& workflow, const wire::WorkflowCall& call) const;
  void to_join(const wire::Workflow& workflow, const wire::WorkflowCall::Join& join) const;

  const Caller& caller_;
  const State& state_;
};

}  // namespace halfmq::broker
