#include "broker/settings/toml_file.hpp"

#include <fmt/format.h>

#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <filesystem>
#include <fstream>

#include "cli/flags/flags.hpp"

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

}  // namespace

void require_private(const std::string& path) {
  if ((fs::status(path).permissions() & (fs::perms::others_read | fs::perms::others_write)) != fs::perms::none)
    throw flags::BadUsage(fmt::format("{0} holds a secret, and is open to every user; run: chmod o-rw {0}", path));
}

std::string read_text(const std::string& path, bool has_secrets) {
  std::ifstream file(path, std::ios::binary);
  if (!file || fs::is_directory(path)) throw flags::BadUsage("cannot read the file " + path);
  if (has_secrets) require_private(path);
  const std::string text = as_utf8({std::istreambuf_iterator<char>(file), {}});
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

toml::table read_toml(const std::string& path, bool has_secrets) {
  try {
    return toml::parse(read_text(path, has_secrets));
  } catch (const toml::parse_error& error) {
    throw flags::BadUsage(fmt::format("{}:{}: {} (the file is TOML, in UTF-8; text and durations go in quotes)", path,
                                      error.source().begin.line,
                                      has_secrets ? "cannot read this line" : error.description()));
  }
}

std::string place_of(const std::string& path, const toml::key& key) {
  return fmt::format("{}:{}", path, key.source().begin.line);
}

}  // namespace halfmq::broker
