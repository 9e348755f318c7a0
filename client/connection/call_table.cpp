#include "client/connection/call_table.hpp"

#include "client/connection/convert.hpp"

namespace halfmq::client {

Result<wire::Response> Call::answered(wire::Response response) const {
  if (!response.has_refusal()) return response;
  Error error = from_wire(wire::Violation{response.refusal().code(), response.refusal().reason()});
  // A broker that has forgotten the producer cannot say what became of an earlier copy of the request. Nor can one that
  // has restarted with other rights.
  if ((error.code == ErrorCode::forgotten || error.code == ErrorCode::forbidden) && times_sent > 1)
    return abandoned(std::move(error));
  return error;
}

Error Call::abandoned(Error cause) const {
  if (times_sent == 0 || kind == CallKind::query || kind == CallKind::this_connection) return cause;
  return {ErrorCode::outcome_unknown, std::string(kOutcomeUnknownPrefix) + cause.message};
}

void CallTable::add(std::uint64_t number, Call call) {
  bytes_ += call.frame.size();
  calls_.emplace(number, std::move(call));
  unsent_.push_back(number);
}

void CallTable::take_unsent(std::string& out, std::size_t limit) {
  for (; !unsent_.empty() && out.size() < limit; unsent_.pop_front()) {
    const auto call = calls_.find(unsent_.front());
    if (call == calls_.end()) continue;
    out += call->second.frame;
    ++call->second.times_sent;
  }
}

std::optional<Call> CallTable::remove(std::uint64_t number) {
  const auto found = calls_.find(number);
  if (found == calls_.end()) return std::nullopt;
  std::optional<Call> call = std::move(found->second);
  calls_.erase(found);
  bytes_ -= call->frame.size();
  return call;
}

std::vector<Call> CallTable::remove_expired(Clock::time_point now) {
  auto expired = remove_where([now](const Call& call) { return call.deadline <= now; });
  std::erase_if(unsent_, [this](std::uint64_t number) { return !calls_.contains(number); });
  return expired;
}

std::vector<Call> CallTable::remove_lost_with_connection() {
  auto lost = remove_where([](const Call& call) {
    return call.kind == CallKind::this_connection || (call.kind == CallKind::once && call.times_sent > 0);
  });
  const auto rest = numbers_where([](const Call&) { return true; });
  unsent_.assign(rest.begin(), rest.end());
  return lost;
}

Clock::time_point CallTable::earliest_deadline() const {
  auto earliest = kNoDeadline;
  for (const auto& [number, call] : calls_) earliest = std::min(earliest, call.deadline);
  return earliest;
}

std::vector<std::uint64_t> CallTable::numbers_where(const std::function<bool(const Call&)>& chosen) const {
  std::vector<std::uint64_t> numbers;
  for (const auto& [number, call] : calls_) {
    if (chosen(call)) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::vector<Call> CallTable::remove_where(const std::function<bool(const Call&)>& chosen) {
  std::vector<Call> removed;
  for (const std::uint64_t number : numbers_where(chosen)) {
    if (auto call = remove(number)) removed.push_back(std::move(*call));
  }
  return removed;
}

}  // namespace halfmq::client
