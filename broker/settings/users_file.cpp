#include "broker/settings/users_file.hpp"

#include <fmt/format.h>

#include "broker/settings/toml_file.hpp"
#include "cli/flags/flags.hpp"
#include "proto/limits.hpp"

namespace halfmq::broker {
namespace {

class UserReader {
 public:
  UserReader(const std::string& path, const toml::key& name) : path_(path), user_{.name = std::string(name.str())} {
    // HTTP's sign-in ends the name at a colon.
    if (wire::check_name("user", user_.name) || user_.name.find(':') != std::string::npos)
      fail(name, "a user's name has up to 127 ASCII letters, digits and . _ -");
  }

  User read(const toml::key& name, const toml::node& node) {
    for (const auto& [key, value] : table_at(name, node)) {
      if (key == "password") {
        read_passwords(key, value);
      } else if (key == "monitor" || (key == "admin" && !value.is_table())) {
        if (!value.is_boolean()) fail(key, "it is true or false, without quotes");
        (key == "admin" ? user_.is_admin : user_.is_monitor) = value.value_or(false);
      } else {
        const auto right =
            choose<Right>(key, {{"send", Right::send}, {"consume", Right::consume}, {"admin", Right::admin}});
        read_grants(right, table_at(key, value));
      }
    }
    if (user_.passwords.empty()) fail(name, "a user needs a password, in quotes");
    return user_;
  }

 private:
  [[noreturn]] void fail(const toml::key& key, const std::string& what) const {
    throw flags::BadUsage(fmt::format("{}: {}: {}", place_of(path_, key), wire::in_quotes(key.str()), what));
  }

  [[nodiscard]] const toml::table& table_at(const toml::key& key, const toml::node& node) const {
    if (!node.is_table()) fail(key, R"(write a user as [name], and its rights as send.topics = ["orders"])");
    return *node.as_table();
  }

  template <class Value>
  Value choose(const toml::key& key, const std::map<std::string_view, Value>& choices) const {
    if (choices.contains(key.str())) return choices.at(key.str());
    fail(key, "unknown key" +
                  flags::suggest(key.str(), {"password", "monitor", "send", "consume", "admin", "topics", "groups"}));
  }

  void read_passwords(const toml::key& key, const toml::node& value) {
    const auto add = [&](const toml::node& one) {
      if (user_.passwords.emplace_back(one.value_exact<std::string>().value_or("")).empty())
        fail(key, "a user needs a password, in quotes");
    };
    if (!value.is_array()) return add(value);
    if (value.as_array()->size() > 2) fail(key, "a user has one password, or a list of two");
    for (const auto& one : *value.as_array()) add(one);
  }

  void read_grants(Right right, const toml::table& table) {
    for (const auto& [key, value] : table) {
      const auto resource = choose<Resource>(key, {{"topics", Resource::topic}, {"groups", Resource::group}});
      if (!value.is_array()) fail(key, R"(it is a list, such as ["orders", "shop-*"])");
      for (const auto& item : *value.as_array()) {
        const std::string pattern = item.value_exact<std::string>().value_or("");
        if (pattern != "*" &&
            wire::check_name("", pattern.substr(0, pattern.size() - (pattern.ends_with('*') ? 1 : 0))))
          fail(key, wire::in_quotes(pattern) + " is neither a name nor a prefix with * at its end");
        user_.grants.push_back({right, resource, pattern});
      }
    }
  }

  const std::string& path_;
  User user_;
};

}  // namespace

Users read_users(const std::string& path) {
  Users users;
  std::map<std::uint32_t, std::string> marks;
  for (const auto& [name, node] : read_toml(path, true)) {
    User user = UserReader(path, name).read(name, node);
    if (const auto [other, is_new] = marks.emplace(user.mark(), user.name); !is_new)
      throw flags::BadUsage(
          fmt::format("{}: the names {} and {} have the same checksum; change one", path, user.name, other->second));
    users.emplace(name.str(), std::move(user));
  }
  if (users.empty()) throw flags::BadUsage(path + " has no user");
  return users;
}

}  // namespace halfmq::broker
