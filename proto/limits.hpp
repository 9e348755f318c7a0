// The limits of the protocol. The broker enforces them; the SDKs use the same checks to refuse without a round trip.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/wire.pb.h"

namespace halfmq::wire {

inline constexpr std::uint32_t kProtocolVersion = 1;

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

inline constexpr std::size_t kMaxNameBytes = 127;
inline constexpr std::size_t kMaxBodyBytes = 4 * kMiB;
inline constexpr std::size_t kMaxAttributeBytes = 64 * kKiB;  // Tag, keys, ordering key and properties together.
inline constexpr std::size_t kMaxTransactionBytes = 16 * kMiB;
inline constexpr std::size_t kMaxTransactionMessages = 10'000;
inline constexpr std::size_t kMaxTransactionAttributes = 200'000;  // The keys and properties of all its messages.
inline constexpr std::size_t kMaxHelloBytes = 64 * kKiB;           // The largest frame before the client has signed in.
inline constexpr std::size_t kMaxFrameBytes = 18 * kMiB;  // The largest transaction, with its topics and encoding.
inline constexpr int kMaxDedupIds = 2;                    // Per message. Each has at most kMaxNameBytes.
inline constexpr std::size_t kMaxCancels = 1000;          // Per transaction.
inline constexpr std::size_t kMaxErrorBytes = kKiB;
inline constexpr std::uint32_t kMaxCredit = 10'000;
inline constexpr std::size_t kMaxSources = 256;       // The topics of one consumer.
inline constexpr std::size_t kMaxFilterBytes = kKiB;  // The tags that a group takes from one topic.
inline constexpr std::chrono::milliseconds kMaxDelay = std::chrono::days(366);

// A client sends a heartbeat at least this often, and either side gives up on a peer after that much silence.
inline constexpr std::chrono::seconds kHeartbeatInterval{5};
inline constexpr std::chrono::seconds kSilenceLimit{30};

using Messages = google::protobuf::RepeatedPtrField<Outgoing>;

// The limits of workflows.
inline constexpr std::size_t kMaxSteps = 64;
inline constexpr std::size_t kMaxStepBytes = 64 * kKiB;  // The size of an input or a result.
inline constexpr std::chrono::milliseconds kMaxWait = std::chrono::hours(1);
inline constexpr std::size_t kMaxQuestions = 1000;  // The workflows that one request asks about.

// Why a request cannot be served, in words for the user.
struct Violation {
  Refusal::Code code;
  std::string reason;
};

[[nodiscard]] Violation too_large(std::string_view what, std::size_t size, std::size_t limit,
                                  std::string_view unit = "bytes");

// `kind` is what the name stands for, such as "topic".
[[nodiscard]] std::optional<Violation> check_name(std::string_view kind, std::string_view name);

// What a message counts towards the limit of a transaction.
[[nodiscard]] std::size_t weight_of(const Content& content);

[[nodiscard]] inline std::size_t attributes_of(const Content& content) {
  return static_cast<std::size_t>(content.keys_size()) + static_cast<std::size_t>(content.properties_size());
}

// Checks the messages of one send or one transaction.
[[nodiscard]] std::optional<Violation> check_messages(const Messages& messages);

// A transaction may hold cancellations alone.
[[nodiscard]] std::optional<Violation> check_prepare(const Prepare& prepare);

// A batch may hold acknowledgements alone.
[[nodiscard]] std::optional<Violation> check_send(const Send& send);

[[nodiscard]] std::optional<Violation> check_tags(const google::protobuf::RepeatedPtrField<std::string>& tags);
// Checks the filter of a source, except for the syntax of its selector.
[[nodiscard]] std::optional<Violation> check_filter(const Subscribe::Source& source);
[[nodiscard]] std::optional<Violation> check_credit_and_lease(std::uint32_t credit, std::uint64_t lease_ms);
[[nodiscard]] std::optional<Violation> check_subscribe(const Subscribe& subscribe);

[[nodiscard]] std::optional<Violation> check_workflow_call(const WorkflowCall& call);
[[nodiscard]] std::optional<Violation> check_serve(const Serve& serve);

// The index of the workflow's branch with the same service, name and key. There is at most one.
[[nodiscard]] std::optional<std::uint32_t> find_branch(const Workflow& workflow, const Workflow::Step& branch);

}  // namespace halfmq::wire
