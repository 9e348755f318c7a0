#pragma once

#include <string>

#include "broker/protocols/http/stats.hpp"

namespace halfmq::broker::http {

// Writes the metrics in Prometheus's text format. Groups and topics come a few at a time, so that clients are served in
// between.
class Scrape {
 public:
  Scrape(Engine& engine, const ServerFacts& facts);

  // Adds the next few groups and topics. True once the text is complete. May throw NotLoaded.
  [[nodiscard]] bool advance();
  [[nodiscard]] std::size_t size() const {
    return totals_.size() + lags_.size() + ages_.size() + letters_.size() + topics_.size();
  }
  [[nodiscard]] std::string take() const { return totals_ + lags_ + ages_ + letters_ + topics_; }

 private:
  void require_ages_loaded() const;
  void add_group(const Group& group);

  Core* core_ = nullptr;  // Null on a follower, which has only the node's own metrics.
  std::string totals_;
  std::string lags_;
  std::string ages_;
  std::string letters_;
  std::string topics_;
  std::string last_group_;
  std::string last_topic_;
};

}  // namespace halfmq::broker::http
