#pragma once

#include <map>

#include "broker/core/workflow/coordinator.hpp"

namespace halfmq::broker {

// Compares a restored broker with the evidence that the databases send, and lists what they know and it does not. A
// TCC or two-phase workflow that a database shows as decided is decided the same way here.
//
// The list is only in memory, and each line is logged. Nothing in the databases changes while the broker is held, so a
// new leader asks again.
class Losses {
 public:
  static constexpr std::size_t kMaxListed = 100'000;

  Losses(const State& state, const Generations& generations, Coordinator& coordinator, Host& host);

  // May throw a Refusal or NotLoaded.
  void take(const wire::Evidence& evidence);
  // A participant has asked what to do with the prepared branches of these workflows.
  void note_prepared(const wire::Serials& asked);

  [[nodiscard]] wire::Losses list(std::uint64_t first) const;

 private:
  using Loss = wire::Losses::Loss;

  void note_expired_rows(const wire::Evidence& evidence);
  void take_step(const wire::Evidence::Step& row, const std::string& place);
  void add(Loss::Kind kind, const std::string& id, const std::string& place, const std::string& detail);

  const State& state_;
  const Generations& generations_;
  Coordinator& coordinator_;
  Host& host_;
  std::map<std::tuple<Loss::Kind, std::string, std::string>, std::string> places_;  // By kind, id and detail.
  bool has_more_ = false;
};

}  // namespace halfmq::broker
