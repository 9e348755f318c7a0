#include "broker/core/common/generations.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ranges>

#include "broker/core/common/catalog.hpp"
#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

using wire::GenerationReport;
using wire::GenerationVerdict;

// A jump of this many generations leaves every other database of the identity behind, even one whose clients are
// raising its generation at that moment.
constexpr std::uint64_t kLeap = 1000;
constexpr std::uint64_t kHighestGeneration = std::uint64_t{1} << 62U;
constexpr std::size_t kMaxPlaces = 8;
constexpr std::size_t kDatabasesPerPage = 100;
constexpr Duration kLately = std::chrono::minutes(5);

std::string ticket_of(const GenerationReport& report) {
  const std::string named = fmt::format("{} {} {}", report.database(), report.generation(), report.place());
  return fmt::format("{:012x}", storage::crc64(named) >> 16U);
}

std::string reason_for(const GenerationReport& report, GenerationVerdict::Standing standing) {
  if (standing == GenerationVerdict::HELD) return std::string(kHeldReason);
  const std::string database = "the database " + wire::in_quotes(report.place());
  if (standing == GenerationVerdict::WAIT) return database + " may be a copy: its identity is in use elsewhere";
  if (standing == GenerationVerdict::BROKER_BEHIND) {
    return "the broker has gone back: " + database +
           " has seen a later state of it. If its data directory was restored on purpose, run 'halfmq resume'";
  }
  const auto as_of = fmt::gmtime(std::chrono::system_clock::to_time_t(time_at(report.written_at())));
  return fmt::format(
      "{} is a copy, was restored, or lagged at a failover: it lacks what the original committed{}. If it replaces the "
      "original, run 'halfmq database adopt {}'. If it is a copy, give it a new identity with 'DELETE FROM "
      "halfmq_identity'",
      database, report.written_at() > 0 ? fmt::format(" after {:%FT%T}Z", as_of) : "", ticket_of(report));
}

void require_valid(const GenerationReport& report) {
  refuse_if(wire::check_name("database", report.database()));
  refuse_if(wire::check_name("group", report.group()));
  if (report.place().size() > wire::kMaxErrorBytes || report.generation() > kHighestGeneration ||
      report.written_at() > unix_ms(Time{std::chrono::years(200)}) || !GenerationReport::Role_IsValid(report.role()))
    throw Refusal(wire::Refusal::INVALID, "the database's row in halfmq_broker is damaged");
}

}  // namespace

const Generations::Stray* Generations::Watch::ahead() const {
  const Stray* furthest = nullptr;
  for (const auto& [place, stray] : strays) {
    if (stray.standing == GenerationVerdict::BROKER_BEHIND &&
        (furthest == nullptr || stray.report.generation() > furthest->report.generation()))
      furthest = &stray;
  }
  return furthest;
}

const Generations::Watch& Generations::watch_of(const std::string& identity) const {
  static const Watch unheard;
  const auto found = watches_.find(identity);
  return found != watches_.end() ? found->second : unheard;
}

bool Generations::has_secret(const GenerationReport& report) const {
  const record::Database& known = databases_.at(report.database());
  return known.secret() == 0 || known.secret() == report.secret();
}

Generations::Standing Generations::standing_of(const GenerationReport& report) const {
  const record::Database& known = databases_.at(report.database());
  if (report.generation() < known.generation() || !has_secret(report)) {
    if (known.adopted() == ticket_of(report)) return GenerationVerdict::ADOPTED;
    if (report.floor() == 0) return GenerationVerdict::READ_AGAIN;
    if (report.generation() < report.floor() || !has_secret(report)) return GenerationVerdict::BEHIND;
  }
  // A fresh copy is not behind yet. It will be once the original's clients have raised their generation again.
  const Watch& watch = watch_of(report.database());
  const Time last_in_step = watch.in_step_at.value_or(started_at_);
  if (known.has_place() && known.place() != report.place() && !report.trusts_place() &&
      host_.now() < last_in_step + kSilence)
    return GenerationVerdict::WAIT;
  // A database that was forgotten because the table was full also seems to be ahead of the broker.
  const bool may_be_forgotten = !known.has_place() && databases_.all().size() >= kMaxDatabases;
  if (report.generation() > known.generation() + 1 && !may_be_forgotten) return GenerationVerdict::BROKER_BEHIND;
  // A copy that is as old as the broker's data must not take over from a database that is ahead of the broker.
  return watch.ahead() != nullptr && !watch.in_step_at ? GenerationVerdict::BROKER_BEHIND : GenerationVerdict::IN_STEP;
}

GenerationVerdict Generations::judge(const GenerationReport& report) {
  require_valid(report);
  const std::string& identity = report.database();
  if (const std::uint64_t known = databases_.at(identity).generation();
      report.has_lost_rows() && has_secret(report) && known < report.generation() + kLeap)
    record_generation(identity, std::max(known, report.generation()) + kLeap);

  Standing standing = standing_of(report);
  if ((standing == GenerationVerdict::IN_STEP || standing == GenerationVerdict::BROKER_BEHIND) &&
      is_in_question(report)) {
    if (auto held = question(report)) return std::move(*held);
    record_resumed(report);
    standing = GenerationVerdict::IN_STEP;
  }
  if (standing == GenerationVerdict::BROKER_BEHIND && is_resumed_ && !watch_of(identity).in_step_at &&
      watch_of(identity).ahead() == nullptr) {
    record_resumed(report);
    standing = GenerationVerdict::IN_STEP;
  }
  GenerationVerdict verdict;
  if (standing == GenerationVerdict::IN_STEP) take_in_step(report);
  if (standing == GenerationVerdict::BEHIND || standing == GenerationVerdict::BROKER_BEHIND)
    take_stray(report, standing);
  if (standing == GenerationVerdict::WAIT || standing >= GenerationVerdict::BEHIND)
    verdict.set_reason(reason_for(report, standing));
  verdict.set_standing(standing);
  verdict.set_generation(databases_.at(identity).generation());
  verdict.set_resumed_at(databases_.at(identity).resumed_at());
  return verdict;
}

bool Generations::is_in_question(const GenerationReport& report) const {
  const record::Restore& restore = journal_.state().last_restore();
  if (journal_.state().is_held()) return true;
  if (const auto known = databases_.all().find(report.database()); known != databases_.all().end())
    return known->second.raised_at() < restore.restored_at();
  return report.generation() > 0 && report.written_at() < restore.restored_at();
}

bool Generations::is_asked(const GenerationReport& report) const {
  return is_in_question(report) && has_secret(report) && watch_of(report.database()).strays.contains(report.place());
}

std::optional<GenerationVerdict> Generations::question(GenerationReport report) {
  // It is enough that one client at a place has answered.
  const auto& strays = watch_of(report.database()).strays;
  if (const auto earlier = strays.find(report.place()); earlier != strays.end() && has_answered(&earlier->second))
    report.set_answered(inquiry_);
  if (report.answered() == inquiry_ && !journal_.state().is_held()) return std::nullopt;

  take_stray(report, GenerationVerdict::BROKER_BEHIND);
  GenerationVerdict verdict;
  verdict.set_standing(GenerationVerdict::HELD);
  verdict.set_reason(reason_for(report, GenerationVerdict::HELD));
  verdict.set_generation(databases_.at(report.database()).generation());
  if (report.answered() == inquiry_) return verdict;
  verdict.mutable_inquiry()->set_id(inquiry_);
  verdict.mutable_inquiry()->set_since(journal_.state().last_restore().as_of());
  verdict.mutable_inquiry()->set_first_serial(journal_.state().last_restore().first_open());
  return verdict;
}

std::vector<std::string> Generations::unheard() const {
  std::vector<std::string> places;
  for (const auto& [identity, known] : databases_.all()) {
    if (known.raised_at() < journal_.state().last_restore().restored_at() && !has_answered(watch_of(identity).ahead()))
      places.push_back(known.place());
  }
  for (const auto& [identity, watch] : watches_) {
    const Stray* stray = watch.ahead();
    if (!databases_.all().contains(identity) && stray != nullptr && is_in_question(stray->report) &&
        !has_answered(stray))
      places.push_back(stray->report.place());
  }
  return places;
}

// A branch may have joined after the backup, from any service.
bool Generations::awaits_services() const {
  if (!awaits_services_ || awaits_services_->first != revision_) {
    awaits_services_ = {revision_, std::ranges::any_of(databases_.bindings(), [this](const auto& bound) {
                          return bound.first.first == GenerationReport::PARTICIPANT &&
                                 databases_.at(bound.second).raised_at() <
                                     journal_.state().last_restore().restored_at();
                        })};
  }
  return awaits_services_->second;
}

void Generations::take_in_step(const GenerationReport& report) {
  bind(report);
  const record::Database& known = databases_.at(report.database());
  if (report.generation() > known.generation() &&
      (report.is_durable() || report.generation() > known.generation() + 1)) {
    record::Database change;
    if (known.place() != report.place() || !known.has_place()) change.set_place(report.place());
    if (known.secret() != report.secret()) change.set_secret(report.secret());
    if (!known.adopted().empty()) change.set_adopted("");
    record_generation(report.database(), report.generation(), change);
  }
  if (!databases_.all().contains(report.database())) return;

  Watch& watch = watches_[report.database()];
  const auto is_settled = [&](const auto& stray) {
    return stray.first == report.place() || stray.second.standing == GenerationVerdict::BROKER_BEHIND;
  };
  if (std::erase_if(watch.strays, is_settled) > 0 || !watch.in_step_at) ++revision_;
  watch.in_step_at = host_.now();
}

void Generations::take_stray(const GenerationReport& report, Standing standing) {
  if (!watches_.contains(report.database()) && watches_.size() >= 2 * kMaxDatabases) return;
  auto& strays = watches_[report.database()].strays;
  const auto earlier = strays.find(report.place());
  const bool is_held = standing == GenerationVerdict::BROKER_BEHIND && is_in_question(report);
  if (!is_held && (earlier == strays.end() || earlier->second.standing != standing))
    host_.warn(fmt::format("group {} is refused: {}", report.group(), reason_for(report, standing)));
  strays[report.place()] = {report, standing, host_.now()};
  if (strays.size() > kMaxPlaces)
    strays.erase(std::ranges::min_element(strays, {}, [](const auto& stray) { return stray.second.heard_at; }));
}

// Ties a group or service to one database. In any other, a message would find no dedup row, and a compensation no trace
// of its action.
void Generations::bind(const GenerationReport& report) {
  if (report.role() == GenerationReport::PRODUCER) return;
  if (const auto bound = databases_.bindings().find({report.role(), report.group()});
      bound != databases_.bindings().end()) {
    if (bound->second == report.database()) return;
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("{0} {1} belongs to another database, {2}. Give each database a {0} of its own; or if "
                              "this one replaces that, run 'halfmq database unbind {1}'",
                              report.role() == GenerationReport::CONSUMER ? "group" : "service", report.group(),
                              wire::in_quotes(databases_.at(bound->second).place())));
  }
  require_room("groups and services with a database", databases_.bindings().size(), kMaxBindings);
  record::Record record;
  record.mutable_bound()->set_role(report.role());
  record.mutable_bound()->set_name(report.group());
  record.mutable_bound()->set_database(report.database());
  journal_.write(record);
}

void Generations::record_generation(const std::string& identity, std::uint64_t generation, record::Database change) {
  record::Record record;
  if (!databases_.all().contains(identity) && databases_.all().size() >= kMaxDatabases) {
    const auto stalest =
        std::ranges::min_element(databases_.all(), {}, [](const auto& known) { return known.second.raised_at(); });
    watches_.erase(stalest->first);
    record.set_database_forgotten(stalest->first);
    journal_.write(record);
  }
  change.set_identity(identity);
  change.set_generation(generation);
  change.set_raised_at(std::max(unix_ms(host_.wall_time()), journal_.state().last_restore().resumed_at()));
  *record.mutable_database_changed() = std::move(change);
  journal_.write(record);
}

void Generations::record_resumed(const GenerationReport& report) {
  record::Database change;
  change.set_place(report.place());
  change.set_secret(report.secret());
  change.set_resumed_at(unix_ms(host_.wall_time()));
  record_generation(report.database(), std::max(report.generation(), databases_.at(report.database()).generation()),
                    change);
}

void Generations::presume_in_step(const std::string& identity) {
  if (!databases_.all().contains(identity) || watch_of(identity).in_step_at || watch_of(identity).ahead() != nullptr)
    return;
  watches_[identity].in_step_at = host_.now();
  ++revision_;
}

void Generations::adopt(std::string_view ticket) {
  for (auto& [identity, watch] : watches_) {
    for (const auto& [place, stray] : watch.strays) {
      if (stray.standing != GenerationVerdict::BEHIND || ticket_of(stray.report) != ticket) continue;
      record::Database change;
      change.set_place(place);
      change.set_adopted(std::string(ticket));
      change.set_secret(stray.report.secret());
      record_generation(identity, databases_.at(identity).generation() + kLeap, change);
      watch.strays.erase(change.place());
      return;
    }
  }
  throw Refusal(
      wire::Refusal::NOT_FOUND,
      fmt::format("no database is waiting with the ticket {}; start its service, and see 'halfmq database list'",
                  wire::in_quotes(ticket)));
}

void Generations::unbind(const std::string& name) {
  bool was_bound = false;
  for (const auto role : {GenerationReport::CONSUMER, GenerationReport::PARTICIPANT}) {
    if (!databases_.bindings().contains({role, name})) continue;
    was_bound = true;
    record::Record record;
    record.mutable_bound()->set_role(role);
    record.mutable_bound()->set_name(name);
    journal_.write(record);
  }
  ++revision_;
  if (!was_bound)
    throw Refusal(wire::Refusal::NOT_FOUND, "no group or service " + wire::in_quotes(name) + " is bound to a database");
}

std::size_t Generations::resume() {
  std::vector<GenerationReport> reports;
  for (auto& [identity, watch] : watches_) {
    const Stray* stray = watch.ahead();
    if (stray == nullptr || (is_in_question(stray->report) && !has_answered(stray))) continue;
    reports.push_back(stray->report);
    std::erase_if(watch.strays,
                  [](const auto& other) { return other.second.standing == GenerationVerdict::BROKER_BEHIND; });
  }
  if (journal_.state().is_held()) {
    record::Record record;
    record::Restore& restore = *record.mutable_restore_changed() = journal_.state().last_restore();
    restore.set_resumed_at(std::max(unix_ms(host_.wall_time()), restore.restored_at()));
    restore.set_first_new(journal_.next_number());
    journal_.write(record);
  } else {
    is_resumed_ = is_resumed_ || !reports.empty();
  }
  for (const GenerationReport& report : reports) record_resumed(report);
  ++revision_;
  return reports.size();
}

wire::Databases Generations::list(const std::string& after) const {
  std::set<std::string> identities;
  const auto take_page_of = [&](const auto& map) {
    for (const auto& [identity, value] : std::ranges::subrange(map.upper_bound(after), map.end()))
      identities.insert(identity);
  };
  take_page_of(databases_.all());
  take_page_of(watches_);

  wire::Databases page;
  std::map<std::string, wire::Databases::Database*> originals;
  for (const std::string& identity : identities | std::views::take(kDatabasesPerPage)) {
    const auto add = [&](const std::string& place, std::int64_t as_of) {
      auto* item = page.add_items();
      item->set_identity(identity);
      item->set_place(place);
      item->set_as_of(as_of);
      return item;
    };
    const record::Database& known = databases_.at(identity);
    const auto& strays = watch_of(identity).strays;
    if (known.has_place() && !strays.contains(known.place()))
      originals[identity] = add(known.place(), known.raised_at());
    for (const auto& [place, stray] : strays) {
      auto* item = add(place, stray.report.written_at());
      item->set_standing(stray.standing);
      if (stray.standing == GenerationVerdict::BEHIND) item->set_ticket(ticket_of(stray.report));
      originals.try_emplace(identity, item);
    }
  }
  for (const auto& [reader, identity] : databases_.bindings()) {
    const auto item = originals.find(identity);
    if (item == originals.end()) continue;
    *(reader.first == GenerationReport::CONSUMER ? item->second->add_groups() : item->second->add_services()) =
        reader.second;
  }
  return page;
}

std::size_t Generations::out_of_step() const {
  std::size_t count = 0;
  for (const auto& [identity, watch] : watches_) {
    for (const auto& [place, stray] : watch.strays)
      count += stray.standing == GenerationVerdict::BROKER_BEHIND || host_.now() < stray.heard_at + kLately ? 1 : 0;
  }
  return count;
}

Time Generations::deadline_of(const wire::Workflow& workflow) const {
  const Duration timeout{workflow.deadline() - workflow.started_at()};
  Time deadline = time_at(workflow.deadline());
  const record::Restore& restore = journal_.state().last_restore();
  const bool is_restored = workflow.serial() <= restore.last_known();
  if (is_restored && (workflow.mode() == wire::Workflow::SAGA || awaits_services())) return kNever;
  if (is_restored)
    deadline = std::max(deadline, time_at(restore.resumed_at()) + journal_.state().clock_skew() + timeout);
  bool is_awaited = false;
  bool is_vouched_for = time_at(workflow.started_at()) > started_at_;
  for (const auto& step : workflow.steps()) {
    const auto bound = databases_.bindings().find({GenerationReport::PARTICIPANT, step.service()});
    // A service with an SDK of version 0.1.0 is not bound, and sends no evidence.
    if (bound == databases_.bindings().end() && is_restored && !step.has_halves()) return kNever;
    if (bound == databases_.bindings().end()) continue;
    const Watch& watch = watch_of(bound->second);
    if (watch.ahead() != nullptr) return kNever;
    is_awaited = true;
    is_vouched_for = is_vouched_for || watch.in_step_at;
    if (const std::int64_t resumed_at = databases_.at(bound->second).resumed_at(); resumed_at > 0)
      deadline = std::max(deadline, time_at(resumed_at) + journal_.state().clock_skew() + timeout);
  }
  return is_awaited && !is_vouched_for ? kNever : deadline;
}

}  // namespace halfmq::broker
