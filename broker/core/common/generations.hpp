#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker/core/common/journal.hpp"

namespace halfmq::broker {

// Detects a client database that was copied or restored, and a broker that has "gone back" to older data, by comparing
// the generations that clients report with the recorded ones. It also carries out the operator's remedies. The rules
// are in proto/database.proto and docs/restores.md. Clients enforce the verdicts. Every call may throw a Refusal.
class Generations {
 public:
  static constexpr std::size_t kMaxDatabases = 10'000;
  static constexpr std::size_t kMaxBindings = 20'000;
  // Clients report every second. A database that has been silent for this long may have moved.
  static constexpr Duration kSilence = std::chrono::seconds(3);

  Generations(Journal& journal, Host& host)
      : journal_(journal), databases_(journal.state().databases()), host_(host), started_at_(host.now()) {}

  [[nodiscard]] wire::GenerationVerdict judge(const wire::GenerationReport& report);
  // Call this when a participant that reports no generations connects, so that no deadline waits for its report.
  void presume_in_step(const std::string& identity);

  // Accepts the database that was refused with this ticket as the original of its identity.
  void adopt(std::string_view ticket);
  // Unbinds the group or service from its database. The next database that reports for it is bound instead.
  void unbind(const std::string& name);
  // Accepts that this broker has gone back, and ends a hold. Returns how many databases were waiting for that.
  std::size_t resume();

  // After a restore, a database is asked what it knows before it may be used again, even if the hold has ended.
  [[nodiscard]] bool is_asked(const wire::GenerationReport& report) const;
  // The places of the known databases that have yet to answer.
  [[nodiscard]] std::vector<std::string> unheard() const;

  [[nodiscard]] wire::Databases list(const std::string& after) const;
  // Counts the databases that were refused in the last few minutes, or that are ahead of this broker.
  [[nodiscard]] std::size_t out_of_step() const;

  // When the workflow times out. A broker that has gone back must not roll back workflows that have committed since, so
  // this is kNever while one of the workflow's databases is ahead of the broker. For a workflow from before the broker
  // started, it is also kNever until one of its databases has reported in step. resume() restarts the timeout.
  // A workflow from before a restore waits for all the services' databases, and a saga then only runs forward.
  [[nodiscard]] Time deadline_of(const wire::Workflow& workflow) const;
  // Changes whenever deadline_of() may have.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

 private:
  using Standing = wire::GenerationVerdict::Standing;

  // The latest refused report from one place.
  struct Stray {
    wire::GenerationReport report;
    Standing standing{};
    Time heard_at;
  };

  // What has been heard of one identity since the broker started.
  struct Watch {
    std::optional<Time> in_step_at;
    std::map<std::string, Stray> strays;  // By place.

    // Of the databases that are ahead of the broker, the one with the highest generation; the others are its copies.
    // Null if none is ahead.
    [[nodiscard]] const Stray* ahead() const;
  };

  [[nodiscard]] bool has_secret(const wire::GenerationReport& report) const;
  [[nodiscard]] bool is_in_question(const wire::GenerationReport& report) const;
  [[nodiscard]] bool has_answered(const Stray* stray) const {
    return stray != nullptr && stray->report.answered() == inquiry_;
  }
  // Nothing if the database has answered, and may go on.
  [[nodiscard]] std::optional<wire::GenerationVerdict> question(wire::GenerationReport report);
  [[nodiscard]] bool awaits_services() const;
  [[nodiscard]] Standing standing_of(const wire::GenerationReport& report) const;
  [[nodiscard]] const Watch& watch_of(const std::string& identity) const;
  void take_in_step(const wire::GenerationReport& report);
  void take_stray(const wire::GenerationReport& report, Standing standing);
  void bind(const wire::GenerationReport& report);
  void record_generation(const std::string& identity, std::uint64_t generation, record::Database change = {});
  void record_resumed(const wire::GenerationReport& report);

  Journal& journal_;
  const Databases& databases_;
  Host& host_;
  Time started_at_;
  std::map<std::string, Watch> watches_;
  std::uint64_t inquiry_ = journal_.state().last_restore().restored_at() != 0 ? host_.random() | 1U : 1;
  std::uint64_t revision_ = 0;
  mutable std::optional<std::pair<std::uint64_t, bool>> awaits_services_;  // With the revision that it holds for.
  bool is_resumed_ = false;  // resume() also covers the databases that have yet to report.
};

}  // namespace halfmq::broker
