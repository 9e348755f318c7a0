#include "halfmq/result.hpp"

namespace halfmq {

std::string_view to_string(ErrorCode code) {
  switch (code) {
    case ErrorCode::outcome_unknown:
      return "outcome_unknown";
    case ErrorCode::unavailable:
      return "unavailable";
    case ErrorCode::queue_full:
      return "queue_full";
    case ErrorCode::closed:
      return "closed";
    case ErrorCode::timed_out:
      return "timed_out";
    case ErrorCode::too_large:
      return "too_large";
    case ErrorCode::not_found:
      return "not_found";
    case ErrorCode::conflict:
      return "conflict";
    case ErrorCode::forgotten:
      return "forgotten";
    case ErrorCode::lease_lost:
      return "lease_lost";
    case ErrorCode::fenced:
      return "fenced";
    case ErrorCode::database:
      return "database";
    case ErrorCode::rolled_back:
      return "rolled_back";
    case ErrorCode::forbidden:
      return "forbidden";
    case ErrorCode::not_committed:
      return "not_committed";
    case ErrorCode::invalid:
      break;
  }
  return "invalid";
}

}  // namespace halfmq
