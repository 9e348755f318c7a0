// After fork(), a child has its parent's objects but not their threads, and shares their sockets. It must not use
// them, lock their mutexes or destroy them.
#pragma once

#include <cstdint>
#include <memory>

#include "halfmq/result.hpp"

namespace halfmq::client {

// Remembers the process that created an object, so that a forked child can be refused.
class ProcessOwner {
 public:
  ProcessOwner();

  [[nodiscard]] bool is_this_process() const;
  // Fails in any other process.
  [[nodiscard]] Status require() const;
  // Throws SqlError in any other process. For database connections.
  void require_for_sql() const;

 private:
  std::uint64_t forks_;
};

// Shares `object` with a deleter that does nothing in a forked child.
template <class T>
[[nodiscard]] std::shared_ptr<T> owned_by_this_process(std::unique_ptr<T> object) {
  return {object.release(), [owner = ProcessOwner()](const T* last) {
            if (owner.is_this_process()) delete last;
          }};
}

}  // namespace halfmq::client
