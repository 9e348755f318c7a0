#include "broker/protocols/rocketmq/codec/command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json.hpp>
#include <charconv>

#include "broker/protocols/rocketmq/codec/bytes.hpp"
#include "proto/framing.hpp"
#include "proto/limits.hpp"
#include "proto/text.hpp"

namespace halfmq::broker::rocketmq {
namespace {

namespace json = boost::json;

constexpr std::uint32_t kResponseFlag = 1;
constexpr std::uint32_t kOneWayFlag = 2;
// By their numbers in a binary header.
constexpr auto kLanguages = std::to_array<std::string_view>(
    {"JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY", "OTHER", "HTTP", "GO", "PHP"});
constexpr unsigned kLengthBits = 24;

constexpr std::size_t kUsualFields = 15;
constexpr std::size_t kUsualHeaderBytes = 200;

// Enough for the longest properties, with every character escaped.
constexpr std::size_t kMaxHeaderBytes = 256 * wire::kKiB;

void take_flags(std::uint32_t flags, Request& request) {
  request.is_response = (flags & kResponseFlag) != 0;
  request.envelope.one_way = (flags & kOneWayFlag) != 0;
}

void read_binary_header(ByteReader header, Request& request) {
  request.envelope.binary = true;
  request.code = Code{header.get<std::uint16_t>()};
  if (const auto language = header.get<std::uint8_t>(); language < kLanguages.size())
    request.language = kLanguages.at(language);
  request.version = header.get<std::int16_t>();
  request.envelope.id = header.get<std::int32_t>();
  take_flags(header.get<std::uint32_t>(), request);
  request.remark = header.sized<std::uint32_t>();
  for (ByteReader fields(header.sized<std::uint32_t>()); !fields.rest().empty();) {
    const auto name = fields.sized<std::uint16_t>();
    request.fields.all.emplace_back(name, fields.sized<std::uint32_t>());
  }
}

void read_json_header(std::string_view text, Request& request) {
  json::parse_options options;
  options.allow_invalid_utf8 = true;  // A property with bad UTF-8 is refused later, by name.
  json::monotonic_resource memory(4 * wire::kKiB);
  const json::value parsed = json::parse(text, &memory, options);
  const json::object& header = parsed.as_object();
  const auto number = [&](std::string_view name) {
    return header.contains(name) ? header.at(name).to_number<std::int32_t>() : 0;
  };
  request.code = Code{header.at("code").to_number<std::int32_t>()};
  const auto text_at = [&](std::string_view name) {
    const json::value* value = header.if_contains(name);
    return value != nullptr && value->is_string() ? std::string_view(value->get_string()) : "";
  };
  request.language = language_named(text_at("language"));
  request.remark = text_at("remark");
  request.version = number("version");
  request.envelope.id = number("opaque");
  take_flags(static_cast<std::uint32_t>(number("flag")), request);

  const json::value* fields = header.if_contains("extFields");
  if (fields == nullptr || fields->is_null()) return;
  for (const auto& [name, value] : fields->as_object()) {
    if (value.is_null()) continue;
    request.fields.all.emplace_back(name, value.is_string() ? std::string(value.get_string()) : json::serialize(value));
  }
}

struct Header {
  std::int32_t code;
  std::int32_t id;
  std::uint32_t flags;
  std::string_view remark;
  const Fields* fields;
};

std::string binary_of(const Header& header) {
  std::string fields;
  fields.reserve(kUsualHeaderBytes);
  for (const auto& [name, value] : header.fields->all) {
    put_sized<std::uint16_t>(fields, name);
    put_sized<std::uint32_t>(fields, value);
  }
  std::string out;
  out.reserve(kUsualHeaderBytes);
  put<std::int16_t>(out, header.code);
  put<std::uint8_t>(out, 0);
  put<std::int16_t>(out, kOurVersion);
  put<std::int32_t>(out, header.id);
  put<std::uint32_t>(out, header.flags);
  put_sized<std::uint32_t>(out, header.remark);
  put_sized<std::uint32_t>(out, fields);
  return out;
}

std::string json_of(const Header& header) {
  json::monotonic_resource memory(wire::kKiB);
  json::object out({{"code", header.code},
                    {"language", "JAVA"},  // Every client knows this one.
                    {"version", kOurVersion},
                    {"opaque", header.id},
                    {"flag", header.flags}},
                   &memory);
  if (!header.remark.empty()) out["remark"] = header.remark;
  json::object& fields = out["extFields"].emplace_object();
  for (const auto& [name, value] : header.fields->all) fields[name] = value;
  return json::serialize(out);
}

void append_frame(std::string& out, bool binary, const Header& header, std::string_view body, std::size_t more_bytes) {
  const std::string encoded = binary ? binary_of(header) : json_of(header);
  put<std::uint32_t>(out, sizeof(std::uint32_t) + encoded.size() + body.size() + more_bytes);
  put<std::uint32_t>(out, (binary ? 1U << kLengthBits : 0U) | encoded.size());
  out.append(encoded).append(body);
}

}  // namespace

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

std::string_view language_named(std::string_view name) {
  const auto* known = std::ranges::find(kLanguages, name);
  return known != kLanguages.end() ? *known : "OTHER";
}

const std::string* Fields::find(std::string_view name) const {
  const auto field = std::ranges::find_if(all, [&](const auto& one) { return one.first == name; });
  return field == all.end() ? nullptr : &field->second;
}

const std::string& Fields::text(std::string_view name) const {
  if (const std::string* value = find(name)) return *value;
  throw RemotingError(Status::error, fmt::format("the request has no {}", name));
}

std::string Fields::text_or_empty(std::string_view name) const {
  const std::string* value = find(name);
  return value != nullptr ? *value : "";
}

std::string Fields::quoted(std::string_view name) const { return wire::in_quotes(text_or_empty(name)); }

std::int64_t Fields::number(std::string_view name) const {
  if (const auto value = parse_integer(text(name))) return *value;
  throw RemotingError(Status::error, fmt::format("{} is {}, which is not a number", name, wire::in_quotes(text(name))));
}

std::int64_t Fields::number(std::string_view name, std::int64_t fallback) const {
  return find(name) != nullptr ? number(name) : fallback;
}

Request decode_request(std::string_view frame) {
  Request request;
  request.fields.all.reserve(kUsualFields);
  try {
    ByteReader reader(frame);
    const auto word = reader.get<std::uint32_t>();
    const std::uint32_t codec = word >> kLengthBits;
    const std::string_view header = reader.take(word % (1U << kLengthBits));
    if (codec > 1) throw std::runtime_error("its codec is unknown");
    if (header.size() > kMaxHeaderBytes) throw std::runtime_error("its header is longer than 256 KiB");
    codec == 1 ? read_binary_header(ByteReader(header), request) : read_json_header(header, request);
    request.body = reader.rest();
  } catch (const std::exception& fault) {
    throw wire::MalformedFrame(fmt::format("malformed RocketMQ frame: {}", fault.what()));
  }
  return request;
}

void append_response(std::string& out, const Envelope& envelope, const Response& response, std::size_t more_bytes) {
  const Header header{static_cast<std::int32_t>(response.status), envelope.id, kResponseFlag, response.remark,
                      &response.fields};
  append_frame(out, envelope.binary, header, response.body, more_bytes);
}

void append_request(std::string& out, std::int32_t id, Code code, const Fields& fields, std::string_view body,
                    std::size_t more_bytes) {
  append_frame(out, false, {static_cast<std::int32_t>(code), id, id == 0 ? kOneWayFlag : 0, {}, &fields}, body,
               more_bytes);
}

}  // namespace halfmq::broker::rocketmq
