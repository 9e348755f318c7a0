#include "broker/access/caller.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <charconv>

#include "broker/core/common/journal.hpp"
#include "broker/state/base/refusal.hpp"
#include "broker/state/message_location.hpp"

namespace halfmq::broker {
namespace {

[[noreturn]] void forbid(const std::string& reason) { throw Refusal(wire::Refusal::FORBIDDEN, reason); }

std::string signature_of(std::string_view key, std::string_view text) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (HMAC(EVP_sha1(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const unsigned char*>(text.data()),
           text.size(), digest.data(), &size) == nullptr)
    forbid("the broker cannot compute signatures");
  return wire::to_base64({reinterpret_cast<const char*>(digest.data()), size});
}

constexpr auto kWrong = "the user or the password is wrong";

// Compares in constant time, so that the timing does not show where the two differ.
bool are_equal(std::string_view one, std::string_view other) {
  return one.size() == other.size() && CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

bool matches(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

// The key is derived, so that a token is of no use at another broker, or as a RocketMQ signature that never expires.
std::string token_for(const std::string& name, const std::string& password, std::int64_t expiry, std::uint64_t broker) {
  const std::string claim = fmt::format("{}:{}:", name, expiry);
  return claim + signature_of(signature_of(password, fmt::format("\nadmin page of {}", broker)), claim);
}

bool has_lost_a_right(const User& now, const User& then) {
  if (now.is_admin) return false;
  const auto is_lost = [&](const User::Grant& grant) { return std::ranges::count(now.grants, grant) == 0; };
  return then.is_admin || (then.is_monitor && !now.is_monitor) || std::ranges::any_of(then.grants, is_lost);
}

}  // namespace

void replace_users(Users& current, Users fresh) {
  for (auto& [name, user] : current) user = {.name = name};
  for (auto& [name, user] : fresh) current[name] = std::move(user);
}

std::uint32_t User::mark() const { return storage::crc32c(name) % Journal::kMarks; }

void Caller::require_fit_transport() const {
  if (origin_.needs_encryption && !origin_.encrypted) forbid("this broker requires TLS");
}

template <class Proves>
void Caller::sign_in_if(std::string_view name, std::optional<std::size_t> password_hash, Proves proves) {
  user_ = nullptr;
  require_fit_transport();
  if (users_ == nullptr) return;
  if (name.empty()) forbid("this broker requires a user and a password");
  const bool is_repeat = proven_ != nullptr && proven_->name == name;
  const Guesses::Guess guess{origin_.source, std::hash<std::string_view>{}(name), password_hash};
  if (guesses_ != nullptr && !is_repeat) {
    if (guesses_->is_known_wrong(guess)) forbid(kWrong);
    guesses_->require_turn(guess);
  }
  const auto found = users_->find(name);
  // An unknown name takes as long as a known one. The refusal never quotes it, since it may be a misplaced password.
  static const std::vector<std::string> decoy{"-"};
  const auto& passwords = found != users_->end() && !found->second.passwords.empty() ? found->second.passwords : decoy;
  const auto password = std::ranges::find_if(passwords, proves);
  if (password == passwords.end() || &passwords == &decoy) {
    if (is_repeat) proven_ = nullptr;
    if (guesses_ != nullptr) guesses_->failed(guess);
    forbid(kWrong);
  }
  proven_ = user_ = &found->second;
  const auto known = std::ranges::find_if(
      proofs_, [&](const Proof& proof) { return proof.then.name == name && proof.password == *password; });
  if (known == proofs_.end()) return proofs_.push_back({*user_, *password});
  std::rotate(known, std::next(known), proofs_.end());
}

void Caller::sign_in(std::string_view name, std::string_view password) {
  sign_in_if(name, std::hash<std::string_view>{}(password), [&](const std::string& right) {
    return are_equal(signature_of("-", password), signature_of("-", right));
  });
}

void Caller::sign_in(std::string_view name, std::string_view signature, std::span<const std::string> texts) {
  sign_in_if(name, std::nullopt, [&](const std::string& key) {
    return std::ranges::any_of(texts, [&](const auto& text) { return are_equal(signature, signature_of(key, text)); });
  });
}

std::string Caller::issue_token(Time expiry) const {
  return user_ != nullptr ? token_for(user_->name, proofs_.back().password, unix_ms(expiry), broker_) : "";
}

void Caller::sign_in_with_token(std::string_view token, Time now) {
  const std::string name(token.substr(0, token.find(':')));
  std::int64_t expiry = 0;
  std::from_chars(token.begin() + std::min(name.size() + 1, token.size()), token.end(), expiry);
  sign_in_if(name, std::hash<std::string_view>{}(token), [&](const std::string& password) {
    return are_equal(token, token_for(name, password, expiry, broker_)) && unix_ms(now) < expiry;
  });
}

bool Caller::is_revoked() const {
  return std::ranges::any_of(proofs_, [this](const Proof& proof) {
    const User& now = users_->at(proof.then.name);
    return std::ranges::count(now.passwords, proof.password) == 0 || has_lost_a_right(now, proof.then);
  });
}

bool Caller::may(Right right, Resource resource, std::string_view name) const {
  if (is_unrestricted()) return true;
  if (user_ == nullptr) return false;
  if (right == Right::look && user_->is_monitor) return true;
  return std::ranges::any_of(user_->grants, [&](const User::Grant& grant) {
    return grant.resource == resource && matches(grant.pattern, name) &&
           (right == grant.right || right == Right::look || grant.right == Right::admin);
  });
}

std::string Caller::lacking(Right right, Resource resource, std::string_view name) const {
  if (may(right, resource, name)) return "";
  constexpr std::array kRights{"the send right", "the consume right", "the admin right", "any right"};
  return fmt::format("user {} lacks {} on {} {}", this->name(), kRights.at(static_cast<std::size_t>(right)),
                     resource == Resource::topic ? "topic" : "group", wire::in_quotes(name));
}

std::string Caller::lacking_as_monitor(const std::function<void()>& require) const try {
  require();
  return "";
} catch (const Refusal& refusal) {
  if (!is_monitor() || refusal.code() != wire::Refusal::FORBIDDEN) throw;
  return refusal.what();
}

void Caller::require(Right right, Resource resource, std::string_view name) const {
  if (!may(right, resource, name)) forbid(lacking(right, resource, name));
}

void Caller::require(Right right, const State& state, MessageId id) const {
  if (is_unrestricted()) return;
  const HeldTxn* txn = state.transactions().held(id.transaction);
  if (txn != nullptr && id.index < txn->messages.size())
    return require(right, Resource::topic, txn->messages[id.index].topic);
  const MessageLocation found = locate_if_known(state, id);
  if (found.topic != nullptr) return require(right, Resource::topic, found.topic->name);
  // A discarded or expired message has no content left to protect.
  if (found.state != wire::Trace::DISCARDED && found.state != wire::Trace::EXPIRED)
    require_admin("reach a message whose topic is gone");
}

void Caller::require_of_initiator(const std::string& user, Resource resource, std::string_view name) const {
  if (users_ == nullptr) return;
  const auto found = users_->find(user);
  Caller other(users_, origin_, broker_);
  other.user_ = found != users_->end() ? &found->second : nullptr;
  if (other.may(Right::send, resource, name)) return;
  forbid(fmt::format("the user who started this workflow lacks the send right on {} {}, which therefore cannot join it",
                     resource == Resource::topic ? "topic" : "group", wire::in_quotes(name)));
}

void Caller::require_some(Right right, std::string_view what) const {
  const auto suffices = [right](const User::Grant& grant) {
    return grant.right == right || grant.right == Right::admin;
  };
  if (!is_unrestricted() && (user_ == nullptr || std::ranges::none_of(user_->grants, suffices)))
    forbid(fmt::format("user {} has no right to {}", name(), what));
}

void Caller::require_monitor() const {
  if (!is_monitor()) forbid(fmt::format("user {} is neither an admin nor a monitor of the whole broker", name()));
}

void Caller::require_admin(std::string_view what) const {
  if (!is_unrestricted()) forbid(fmt::format("only an admin can {}, and user {} is none", what, name()));
}

std::optional<std::uint32_t> Caller::mark() const {
  // Adding the log's id keeps a user's producers on two brokers apart, even if they start in the same millisecond.
  if (user_ == nullptr) return std::nullopt;
  return static_cast<std::uint32_t>((user_->mark() + broker_) % Journal::kMarks);
}

bool Caller::owns(InstanceId instance) const { return users_ == nullptr || mark() == raw(instance) % Journal::kMarks; }

std::string Caller::describe() const {
  return fmt::format("{} at {} ({}{}{})", user_ != nullptr ? "user " + user_->name : "an anonymous client",
                     origin_.address, origin_.protocol, client_name.empty() ? "" : ", ", client_name);
}

}  // namespace halfmq::broker
