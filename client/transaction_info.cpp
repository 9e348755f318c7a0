#include "halfmq/transaction_info.hpp"

#include <array>

namespace halfmq {

std::string_view to_string(TransactionState state) {
  constexpr std::array kNames{"prepared", "presumed_rolled_back", "committed", "rolled_back"};
  return kNames.at(static_cast<std::size_t>(state) - 1);
}

std::string_view to_string(DecidedBy decider) {
  constexpr std::array kNames{"nobody", "producer", "operator", "checker", "coordinator"};
  return kNames.at(static_cast<std::size_t>(decider));
}

}  // namespace halfmq
