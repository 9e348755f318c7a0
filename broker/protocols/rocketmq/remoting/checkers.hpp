#pragma once

#include <map>
#include <set>
#include <string>

#include <functional>
#include "broker/core/produce/check_back.hpp"
#include "broker/protocols/rocketmq/remoting/replies.hpp"

namespace halfmq::broker::rocketmq {

// Registers one connection's producer groups with CheckBack, and sends the client their transaction checks.
class Checkers {
 public:
  static constexpr std::size_t kMaxGroups = 1024;

  Checkers(CheckBack& check_back, Replies& replies, std::function<bool()> has_room)
      : check_back_(check_back), replies_(replies), has_room_(std::move(has_room)) {}

  // Returns the instance that stands in for this connection's producers of the group.
  InstanceId add(const std::string& group);
  void remove(const std::string& group) { groups_.erase(group); }
  void keep_only(const std::set<std::string>& groups);
  // Call this when the connection may have room again.
  void resume();

 private:
  class OfGroup final : public Checker {
   public:
    OfGroup(Checkers& all, const std::string& group);
    OfGroup(const OfGroup&) = delete;
    OfGroup& operator=(const OfGroup&) = delete;
    ~OfGroup() override { all_.check_back_.detach(*this); }

    [[nodiscard]] bool is_ready() override;

    void check(TxnId id, const HeldTxn& txn, std::uint32_t number) override;
    [[nodiscard]] InstanceId instance() const { return instance_; }

   private:
    Checkers& all_;
    InstanceId instance_;
  };

  CheckBack& check_back_;
  Replies& replies_;
  std::function<bool()> has_room_;
  bool passed_over_ = false;
  std::map<std::string, OfGroup> groups_;
};

}  // namespace halfmq::broker::rocketmq
