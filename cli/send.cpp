#include <fmt/format.h>

#include <atomic>
#include <fstream>
#include <iostream>
#include <mutex>

#include "cli/flags/flags.hpp"
#include "cli/output.hpp"
#include "halfmq/producer.hpp"
#include "proto/limits.hpp"
#include "proto/text.hpp"

namespace halfmq::cli {
namespace {

std::string read_body(const std::string& path) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string body(wire::kMaxBodyBytes + 1, '\0');
  file.read(body.data(), static_cast<std::streamsize>(body.size()));
  if (file)
    throw std::runtime_error(
        fmt::format("{} is larger than the limit of {} bytes for a body", path, wire::kMaxBodyBytes));
  if (!file.eof()) throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  body.resize(static_cast<std::size_t>(file.gcount()));
  return body;
}

// The lines of a text that are not empty, without their line ends or a byte-order mark.
class Lines {
 public:
  explicit Lines(std::istream& input) : input_(input) {}

  [[nodiscard]] std::uint64_t number() const { return number_; }

  std::optional<std::string_view> next() {
    while (input_.getline(buffer_.data(), static_cast<std::streamsize>(buffer_.size()))) {
      std::string_view line(buffer_.data(), static_cast<std::size_t>(input_.gcount()) - (input_.eof() ? 0 : 1));
      if (++number_ == 1) {
        if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) {
          throw std::runtime_error("standard input is UTF-16; convert it to UTF-8, or send it whole with --file");
        }
        if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
      }
      if (line.ends_with('\r')) line.remove_suffix(1);
      if (line.find('\r') != std::string_view::npos) {
        throw std::runtime_error(fmt::format(
            "line {} has a carriage return inside it; end lines with LF or CRLF, or send it whole with --file",
            number_));
      }
      if (!line.empty()) return line;
    }
    if (input_.bad()) throw std::runtime_error("cannot read standard input");
    if (input_.eof()) return std::nullopt;
    throw std::runtime_error(
        fmt::format("line {} is longer than the limit of {} bytes for a body", number_ + 1, wire::kMaxBodyBytes));
  }

 private:
  static constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

  std::istream& input_;
  std::string buffer_ = std::string(wire::kMaxBodyBytes + 8, '\0');
  std::uint64_t number_ = 0;
};

std::string receipt(const Globals& globals, const MessageId& id) {
  return globals.json ? fmt::format("{{\"id\":\"{}\"}}\n", to_string(id)) : to_string(id) + "\n";
}

// Prints the ids of stored lines as their answers come, and keeps the first failure. Thread-safe.
class Receipts {
 public:
  explicit Receipts(const Globals& globals) : globals_(globals) {}

  void expect() { ++awaited_; }

  void add(std::uint64_t line, const Result<MessageId>& result) {
    const std::lock_guard lock(mutex_);
    if (result) {
      unprinted_ += receipt(globals_, result.value());
    } else if (!failure_) {
      failure_ = std::make_exception_ptr(Exception(
          {result.error().code, fmt::format("line {}: {}", line, result.error().message), result.error().transaction}));
    }
    try {
      if (--awaited_ == 0 || unprinted_.size() > BUFSIZ) print(std::exchange(unprinted_, {}));
    } catch (const std::system_error&) {
      failure_ = std::current_exception();
    }
  }

  void throw_if_failed() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const Globals& globals_;
  std::atomic<std::size_t> awaited_ = 0;
  std::mutex mutex_;
  std::string unprinted_;
  std::exception_ptr failure_;
};

Producer connect_producer(const Globals& globals, const MessageArguments& arguments) {
  return Producer::connect({.connection = globals.connection, .transactional_id = arguments.transactional_id}).value();
}

void send_lines(const Globals& globals, const MessageArguments& arguments) {
  Message message = arguments.build();
  std::ios::sync_with_stdio(false);
  Receipts receipts(globals);
  auto producer = connect_producer(globals, arguments);
  Lines lines(std::cin);
  while (const auto line = lines.next()) {
    message.body = *line;
    const auto done = [&receipts, number = lines.number()](const Result<MessageId>& result) {
      receipts.add(number, result);
    };
    receipts.expect();
    if (const Status started = producer.send_async(message, done); !started) {
      done(started.error().code == ErrorCode::queue_full ? producer.send(message) : started.error());
    }
    receipts.throw_if_failed();
  }
  producer.close();
  receipts.throw_if_failed();
}

}  // namespace

Message MessageArguments::build() const {
  Message built = message;
  if (!file.empty()) built.body = read_body(file);
  for (const std::string& property : properties) {
    const auto equals = property.find('=');
    if (equals == std::string::npos)
      throw flags::BadUsage("the property " + wire::in_quotes(property) + " is not NAME=VALUE");
    built.properties[property.substr(0, equals)] = property.substr(equals + 1);
  }
  return built;
}

void send(const Globals& globals, const MessageArguments& arguments) {
  if (!arguments.has_body) return send_lines(globals, arguments);
  Message message = arguments.build();
  print(receipt(globals, connect_producer(globals, arguments).send(std::move(message)).value()));
}

void send_batch(const Globals& globals, const MessageArguments& arguments) {
  constexpr std::string_view kBlanks = " \t";
  Message message = arguments.build();
  auto producer = connect_producer(globals, arguments);
  Batch batch = producer.batch();
  std::uint32_t count = 0;
  for (Lines lines(std::cin); auto line = lines.next();) {
    line->remove_prefix(std::min(line->find_first_not_of(kBlanks), line->size()));
    if (line->empty()) continue;
    message.topic = line->substr(0, line->find_first_of(kBlanks));
    message.body = line->substr(std::min(line->find_first_not_of(kBlanks, message.topic.size()), line->size()));
    if (const auto violation = wire::check_name("topic", message.topic)) {
      throw std::runtime_error(fmt::format("line {}: {}; nothing was sent", lines.number(), violation->reason));
    }
    batch.send(message);
    if (++count > wire::kMaxTransactionMessages) break;  // The commit reports the error.
  }
  const TransactionId id = batch.commit().value();
  std::string receipts;
  for (std::uint32_t index = 0; index < count; ++index) receipts += receipt(globals, {id, index});
  print(receipts);
}

}  // namespace halfmq::cli
