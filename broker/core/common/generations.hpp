#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker/core/common/journal.hpp"

namespace halfmq::broker {

// Judges the generations that clients report of their databases, and carries out an operator's remedies. The rules are
// in proto/database.proto and docs/restores.md. Clients enforce the verdicts. Every call may throw a Refusal.
class Generations {
 public:
  static constexpr std::size_t kMaxDatabases = 10'000;
  static constexpr std::size_t kMaxBindings = 20'000;
  // Clients report every second. A database that has been silent for this long may have moved.
  static constexpr Duration kSilence = std::chrono::seconds(3);

  Generations(Journal& journal, Host& host)
      : journal_(journal), databases_(journal.state().databases()), host_(host), started_at_(host.now()) {}

  [[nodiscard]] wire::GenerationVerdict judge(const wire::GenerationReport& report);
  // A participant that reports no generations has connected, so no report is worth waiting for.
  void presume_in_step(const std::string& identity);

  // Makes the original of the database that was refused with this ticket.
  void adopt(std::string_view ticket);
  // Lets the group or service be bound to the next database that comes.
  void unbind(const std::string& name);
  // Accepts that this broker has gone back. Returns how many databases had shown that.
  std::size_t resume();

  [[nodiscard]] wire::Databases list(const std::string& after) const;
  // The places whose databases have been refused in the last few minutes, or hold this broker.
  [[nodiscard]] std::size_t out_of_step() const;

  // A broker that has gone back would roll back workflows that have committed since. So this is kNever while a database
  // of the workflow shows that, and after a start until one of them has shown otherwise. A resume renews the timeout.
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

    // Of those that show the broker to have gone back, the one that has come furthest. The others are its copies.
    [[nodiscard]] const Stray* ahead() const;
  };

  [[nodiscard]] bool has_secret(const wire::GenerationReport& report) const;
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
  std::uint64_t revision_ = 0;
  bool is_resumed_ = false;  // It also counts for the databases that have yet to report.
};

}  // namespace halfmq::broker
