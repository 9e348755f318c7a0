#pragma once

#include "storage/fs/worker.hpp"

namespace halfmq::broker {

// Passes jobs on to the real workers, and knows when none is left. Only then can a replica be replaced.
class CountedWorkers {
 public:
  explicit CountedWorkers(storage::Workers real)
      : writer_(real.writer, jobs_), reader_(real.reader, jobs_), upkeep_(real.upkeep, jobs_) {}

  [[nodiscard]] storage::Workers get() { return {writer_, reader_, upkeep_}; }
  [[nodiscard]] bool are_idle() const { return jobs_ == 0; }

 private:
  class Lane final : public storage::Worker {
   public:
    Lane(storage::Worker& real, int& jobs) : real_(real), jobs_(jobs) {}

    void run(std::function<void()> job, std::function<void()> then) override {
      ++jobs_;
      real_.run(std::move(job), [this, then = std::move(then)] {
        --jobs_;
        then();
      });
    }

   private:
    storage::Worker& real_;
    int& jobs_;
  };

  int jobs_ = 0;
  Lane writer_;
  Lane reader_;
  Lane upkeep_;
};

}  // namespace halfmq::broker
