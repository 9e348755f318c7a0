#include "broker/settings/toml_file.hpp"

#include <fmt/core.h>

#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <filesystem>
#include <fstream>

#include "flags/flags.hpp"

namespace halfmq::broker {
namespace {

namespace fs = std::filesystem;

std::string as_utf8(std::string bytes) {
  const bool is_big = bytes.starts_with("\xFE\xFF");
  if (!is_big && !bytes.starts_with("\xFF\xFE")) return bytes;
  std::u16string units(bytes.size() / 2, 0);
  bytes.copy(reinterpret_cast<char*>(units.data()), units.size() * 2);
  for (char16_t& unit : units)
    unit = is_big ? boost::endian::big_to_native(unit) : boost::endian::little_to_native(unit);
  return boost::locale::conv::utf_to_utf<char>(units);
}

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
        user_.password = value.value_exact<std::string>().value_or("");
      } else if (key == "monitor" || (key == "admin" && !value.is_table())) {
        if (!value.is_boolean()) fail(key, "it is true or false, without quotes");
        (key == "admin" ? user_.is_admin : user_.is_monitor) = value.value_or(false);
      } else {
        read_grants(choose<Right>(key, {{"send", Right::send}, {"consume", Right::consume}, {"admin", Right::admin}}),
                    table_at(key, value));
      }
    }
    if (user_.password.empty()) fail(name, "a user needs a password, in quotes");
    return user_;
  }

 private:
  [[noreturn]] void fail(const toml::key& key, const std::string& what) const {
    throw std::runtime_error(fmt::format("{}: {}: {}", place_of(path_, key), wire::in_quotes(key.str()), what));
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

toml::table read_toml(const std::string& path, bool has_secrets) {
  std::ifstream file(path, std::ios::binary);
  if (!file || fs::is_directory(path)) throw std::runtime_error("cannot read the file " + path);
  if (has_secrets &&
      (fs::status(path).permissions() & (fs::perms::others_read | fs::perms::others_write)) != fs::perms::none)
    throw std::runtime_error(fmt::format("{0} holds passwords, and is open to every user; run: chmod o-rw {0}", path));
  try {
    return toml::parse(as_utf8({std::istreambuf_iterator<char>(file), {}}));
  } catch (const toml::parse_error& error) {
    throw std::runtime_error(fmt::format("{}:{}: {} (the file is TOML, in UTF-8; text and durations go in quotes)",
                                         path, error.source().begin.line,
                                         has_secrets ? "cannot read this line" : error.description()));
  }
}

std::string place_of(const std::string& path, const toml::key& key) {
  return fmt::format("{}:{}", path, key.source().begin.line);
}

Users read_users(const std::string& path) {
  Users users;
  std::map<std::uint32_t, std::string> marks;
  for (const auto& [name, node] : read_toml(path, true)) {
    User user = UserReader(path, name).read(name, node);
    if (const auto [other, is_new] = marks.emplace(user.mark(), user.name); !is_new)
      throw std::runtime_error(
          fmt::format("{}: the names {} and {} have the same checksum; change one", path, user.name, other->second));
    users.emplace(name.str(), std::move(user));
  }
  if (users.empty()) throw std::runtime_error(path + " has no user");
  return users;
}

}  // namespace halfmq::broker
