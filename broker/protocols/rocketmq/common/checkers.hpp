#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "broker/core/produce/check_back.hpp"
#include "broker/protocols/rocketmq/codec/listing.hpp"

namespace halfmq::broker::rocketmq {

// Registers one client's producer groups with CheckBack, and passes their transaction checks on.
class Checkers {
 public:
  static constexpr std::size_t kMaxGroups = 1024;

  // Sends the client a check. `client_id` is the client's own id for the message, and may be empty.
  using Send = std::function<void(Listing half, std::string_view client_id)>;

  // `checker` is the name that the client's transactions have for their checker.
  Checkers(CheckBack& check_back, std::string_view checker, std::function<bool()> has_room, Send send)
      : check_back_(check_back), checker_(checker), has_room_(std::move(has_room)), send_(std::move(send)) {}

  // Returns the instance that stands in for this client's producers of the group.
  InstanceId add(const std::string& group);
  void remove(const std::string& group) { groups_.erase(group); }
  void keep_only(const std::set<std::string>& groups);
  [[nodiscard]] std::vector<std::string> groups() const;

  // Call this when the client may have room again.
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
  std::string checker_;
  std::function<bool()> has_room_;
  Send send_;
  bool passed_over_ = false;
  std::map<std::string, OfGroup> groups_;
};

}  // namespace halfmq::broker::rocketmq
