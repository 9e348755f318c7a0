#pragma once

#include <memory>

namespace halfmq::broker {

// While it lives, spdlog's lines go to standard output through a thread and a bounded queue, so that a reader who has
// stopped cannot stop the broker. The oldest lines are then dropped, and a later line says how many.
class Logging {
 public:
  Logging();
  Logging(const Logging&) = delete;
  Logging& operator=(const Logging&) = delete;
  // Waits up to a second for the queue to be written.
  ~Logging();

 private:
  class Sink;
  std::shared_ptr<Sink> sink_;
};

}  // namespace halfmq::broker
