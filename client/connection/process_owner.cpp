#include "client/connection/process_owner.hpp"

#include <pthread.h>

#include "halfmq/database.hpp"

namespace halfmq::client {
namespace {

// The number of forks between the first process and this one. Comparing process ids would cost a system call each time.
std::uint64_t forks() {
  static std::uint64_t count = 0;  // It changes only while a child has its one thread.
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

}  // namespace

ProcessOwner::ProcessOwner() : forks_(forks()) {}

bool ProcessOwner::is_this_process() const { return forks_ == forks(); }

Status ProcessOwner::require() const {
  if (is_this_process()) return {};
  return Error{ErrorCode::closed,
               "the client was made before fork(), and belongs to the parent; make another in this process"};
}

void ProcessOwner::require_for_sql() const {
  if (!is_this_process()) throw SqlError("the connection was opened before fork(), and belongs to the parent");
}

}  // namespace halfmq::client
