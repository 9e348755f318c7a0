#include "halfmq/workflow_info.hpp"

#include <array>

namespace halfmq {

std::string_view to_string(WorkflowMode mode) {
  constexpr std::array kNames{"saga", "tcc", "two_phase"};
  return kNames.at(static_cast<std::size_t>(mode));
}

std::string_view to_string(WorkflowState state) {
  constexpr std::array kNames{"running", "committing", "rolling_back", "committed", "rolled_back"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string_view to_string(StepState state) {
  constexpr std::array kNames{"waiting", "acting", "done", "refused", "confirming", "confirmed", "undoing", "undone"};
  return kNames.at(static_cast<std::size_t>(state));
}

}  // namespace halfmq
