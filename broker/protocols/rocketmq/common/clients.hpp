#pragma once

#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <string>

#include "broker/protocols/rocketmq/codec/command.hpp"
#include "broker/protocols/rocketmq/common/checkers.hpp"

namespace halfmq::broker::rocketmq {

// A two-way request from the broker to a remoting client.
struct ClientCall {
  Code code{};
  Fields fields;
  std::string body;
  std::optional<Listing> message;  // Its record is sent in place of the body.
  // Called once: with the client's response, or with an error if none can come.
  std::function<void(Response)> then;
};

// A connected client of either protocol, as tools and other clients see it.
struct Presence {
  std::string id;
  std::string address;
  std::string language;
  std::int32_t version = 0;
  Time heard_at;
  const Checkers* checkers = nullptr;
  std::function<void(ClientCall)> call;  // Null for a gRPC client.
};

// The clients that have said who they are, by their reply address: the id, followed by the user if there is one. So no
// user can take another's replies by claiming its id.
class Clients {
 public:
  [[nodiscard]] static std::string reply_address(std::string_view id, const std::string& user) {
    return std::string(id).append(user.empty() ? "" : kUserMark).append(user);
  }
  [[nodiscard]] static bool names_a_user(std::string_view address) {
    return address.find(kUserMark) != std::string_view::npos;
  }

  [[nodiscard]] Registration add(const Presence& client, const std::string& user) {
    return {nullptr,
            [this, entry = all_.emplace(reply_address(client.id, user), &client)](void*) { all_.erase(entry); }};
  }

  // The newest remoting client with that reply address, since an older one may be a dead connection. Or null.
  [[nodiscard]] const Presence* find(const std::string& address) const {
    const auto [first, end] = all_.equal_range(address);
    for (const auto& [same, client] : std::ranges::subrange(first, end) | std::views::reverse) {
      if (client->call) return client;
    }
    return nullptr;
  }
  [[nodiscard]] const auto& all() const { return all_; }

 private:
  static constexpr auto kUserMark = "@user:";

  std::multimap<std::string, const Presence*> all_;
};

}  // namespace halfmq::broker::rocketmq
