#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <exception>
#include <functional>

#include "storage/fs/worker.hpp"

namespace halfmq::broker {

// A worker with a thread of its own.
class ThreadWorker final : public storage::Worker {
 public:
  // `after_each` runs on the event loop after every job's own continuation.
  ThreadWorker(boost::asio::io_context& loop, std::function<void()> after_each)
      : loop_(loop), after_each_(std::move(after_each)) {}

  void run(std::function<void()> job, std::function<void()> then) override {
    boost::asio::post(thread_, [this, job = std::move(job), then = std::move(then)]() mutable {
      try {
        job();
      } catch (...) {
        then = [failure = std::current_exception()] { std::rethrow_exception(failure); };
      }
      boost::asio::post(loop_, [this, then = std::move(then)] {
        then();
        after_each_();
      });
    });
  }

  // Waits for the job that is running, and drops the rest.
  void stop() {
    thread_.stop();
    thread_.join();
  }

 private:
  boost::asio::io_context& loop_;
  std::function<void()> after_each_;
  boost::asio::thread_pool thread_{1};
};

}  // namespace halfmq::broker
