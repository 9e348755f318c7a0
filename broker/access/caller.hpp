// Who may do what. Every protocol finds out what a request needs, and then asks a Caller.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "broker/access/guesses.hpp"
#include "broker/state/state.hpp"

namespace halfmq::broker {

// `admin` includes the other rights. Any right includes `look`, which shows names and counts but no content.
enum class Right : std::uint8_t { send, consume, admin, look };
enum class Resource : std::uint8_t { topic, group };

// What the `group` of a transaction with this checker names.
[[nodiscard]] inline Resource guard_of(std::string_view checker) {
  return checker == kGrpcChecker ? Resource::topic : Resource::group;
}

struct User {
  struct Grant {
    Right right;
    Resource resource;
    std::string pattern;  // A name, or a prefix and then *.

    friend bool operator==(const Grant&, const Grant&) = default;
  };

  std::string name;
  std::vector<std::string> passwords;  // Any of them will do.
  bool is_admin = false;               // Has every right on everything.
  bool is_monitor = false;             // May look at everything.
  std::vector<Grant> grants;

  // A checksum of the name. It goes into the instance ids of this user's producers, so that no other user can store or
  // decide under them.
  [[nodiscard]] std::uint32_t mark() const;
};

using Users = std::map<std::string, User, std::less<>>;

// Makes `current` equal to `fresh` while callers refer to it. A user that has gone stays, with no password and no
// right.
void replace_users(Users& current, Users fresh);

// The client at the other end of a connection, and its rights. If the broker has no users, it may do anything. The
// `require` functions throw a Refusal with the code FORBIDDEN.
class Caller {
 public:
  struct Origin {
    std::string protocol;
    std::string address;
    bool encrypted = false;
    bool needs_encryption = false;
    std::string source;       // The key under which the host's failed sign-ins are counted.
    bool is_relayed = false;  // It comes through another node of the cluster.
  };

  Caller() = default;
  // `users` and `guesses` may be null, and must outlive this. `broker` is the log's id.
  Caller(const Users* users, Origin origin, std::uint64_t broker, Guesses* guesses = nullptr)
      : users_(users), origin_(std::move(origin)), broker_(broker), guesses_(guesses) {}

  // Signing in throws a Refusal if the credentials are wrong, and TooSoon if the host has failed too often.

  void sign_in(std::string_view name, std::string_view password);
  // RocketMQ's way: `signature` is the HMAC-SHA1 of one of `texts` under the password, in Base64.
  void sign_in(std::string_view name, std::string_view signature, std::span<const std::string> texts);
  // The admin page's way. A token proves the password that the caller has just signed in with. It is valid on any
  // node, until `expiry` or until that password is removed.
  [[nodiscard]] std::string issue_token(Time expiry) const;
  void sign_in_with_token(std::string_view token, Time now);
  // Whether replace_users() has taken away a password that this connection has used, or a right of that user.
  [[nodiscard]] bool is_revoked() const;
  // Refuses an unencrypted connection if the broker requires TLS.
  void require_fit_transport() const;

  [[nodiscard]] bool is_unrestricted() const { return users_ == nullptr || (user_ != nullptr && user_->is_admin); }
  [[nodiscard]] bool is_monitor() const { return is_unrestricted() || (user_ != nullptr && user_->is_monitor); }
  // Whether the caller has proved some user's password, or needs none.
  [[nodiscard]] bool is_known() const { return users_ == nullptr || proven_ != nullptr; }
  [[nodiscard]] bool has_users() const { return users_ != nullptr; }
  [[nodiscard]] bool may(Right right, Resource resource, std::string_view name) const;
  // Says which right the caller lacks. Empty if it has the right.
  [[nodiscard]] std::string lacking(Right right, Resource resource, std::string_view name) const;
  // For an answer that a monitor may see in part: calls `require`, and returns its refusal if the caller is a monitor.
  [[nodiscard]] std::string lacking_as_monitor(const std::function<void()>& require) const;
  void require(Right right, Resource resource, std::string_view name) const;
  // Requires the right on the message's topic. May throw NotLoaded.
  void require(Right right, const State& state, MessageId id) const;
  // Requires the send right of the user who has started a workflow that the caller wants to join.
  void require_of_initiator(const std::string& user, Resource resource, std::string_view name) const;
  // Requires the right on at least one topic or group. `what` completes the phrase "has no right to".
  void require_some(Right right, std::string_view what) const;
  void require_monitor() const;
  // `what` completes the phrase "only an admin can".
  void require_admin(std::string_view what) const;

  // The mark to put into the instance ids of the caller's new producers. Nothing if no user is signed in.
  [[nodiscard]] std::optional<std::uint32_t> mark() const;
  [[nodiscard]] bool owns(InstanceId instance) const;

  [[nodiscard]] std::string name() const { return user_ != nullptr ? user_->name : ""; }
  [[nodiscard]] const Origin& origin() const { return origin_; }
  // Such as "user alice at 127.0.0.1:4711 (HTTP)", or "... (native, billing@host)".
  [[nodiscard]] std::string describe() const;

  // The groups and workflow services that the client has announced, for the list of clients.
  struct Roles {
    std::set<std::string> produces;  // Groups.
    std::set<std::string> consumes;  // Groups.
    std::set<std::string> serves;
  };
  Roles roles;
  std::string client_name;  // What the client calls itself, made printable. It may be empty.

 private:
  // A sign-in that has succeeded. RocketMQ's clients can make those of several users on one connection.
  struct Proof {
    User then;
    std::string password;
  };

  template <class Proves>
  void sign_in_if(std::string_view name, std::optional<std::size_t> password_hash, Proves proves);

  const Users* users_ = nullptr;
  const User* user_ = nullptr;
  const User* proven_ = nullptr;  // The last user whose password it proved. Proving it again is no guess.
  std::vector<Proof> proofs_;     // The latest is last.
  Origin origin_;
  std::uint64_t broker_ = 0;
  Guesses* guesses_ = nullptr;
};

}  // namespace halfmq::broker
