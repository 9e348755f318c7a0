#include "broker/offline_commands.hpp"

#include <fmt/chrono.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include <fstream>
#include <sstream>
#include "backup/files.hpp"
#include "broker/repair/repair.hpp"
#include "broker/repair/restore.hpp"
#include "broker/replica/node_file.hpp"
#include "broker/server/system_host.hpp"
#include "storage/data_directory.hpp"
#include "storage/index/leveldb_index.hpp"

namespace halfmq::broker {
namespace {

namespace fs = std::filesystem;

constexpr auto kRejoin =
    "this is a node of a cluster, so start it, and it mends its log from the others. "
    "If they are lost for good, 'halfmq-broker repair --leave-cluster' salvages it as a single broker";

void require_owner(const fs::path& data_dir, const struct stat& status) {
  if (::geteuid() != 0 || status.st_uid == 0) return;
  throw std::runtime_error(fmt::format(
      "{} belongs to another user, who could not open the files that root leaves; run this with sudo -u '#{}'",
      data_dir.string(), status.st_uid));
}

fs::path existing(const fs::path& data_dir, storage::Access access) {
  struct stat log{};
  if (::stat((data_dir / "log").c_str(), &log) != 0 || !S_ISDIR(log.st_mode))
    throw std::runtime_error(
        fmt::format("{} is not a data directory that this user can read: it has no log/", data_dir.string()));
  if (access == storage::Access::read_write) require_owner(data_dir, log);
  return data_dir;
}

Findings examine(storage::DataDirectory& directory) {
  const auto index = directory.open_index(storage::Access::read_only);
  Findings findings = verify({directory.log(), *index});
  const storage::Survey& survey = findings.survey;
  fmt::print("{} segment(s), {} intact record(s)\n", survey.segments.size(), survey.records);
  if (survey.has_torn_tail)
    fmt::print("the last write is unfinished; no client was told of it, and the next start erases it\n");
  for (const storage::Damage& damage : survey.damage) fmt::print("damaged: {}\n", wire::printable(damage.description));
  if (survey.damage.empty()) fmt::print("no damage\n");
  return findings;
}

// Writes the new log, and the report of what it lacks. Changes nothing outside `workshop`.
Repaired write_new_log(storage::DataDirectory& directory, const Findings& findings, const fs::path& workshop) {
  Repaired repaired;
  {
    storage::PosixDirectory target(workshop / "log");
    if (fs::exists(directory.index_path())) fs::copy(directory.index_path(), workshop / "scratch");
    const auto scratch = storage::open_leveldb_index(workshop / "scratch");
    SystemHost host;
    repaired = repair({directory.log(), *scratch}, findings, target, host);
  }
  fs::remove_all(workshop / "scratch");
  std::string report;
  for (const std::string& loss : repaired.losses) report += fmt::format("lost: {}\n", wire::printable(loss));
  const auto file = storage::PosixDirectory(workshop).create("lost.txt");
  file->write(0, report);
  file->sync();
  return repaired;
}

void print_losses(const fs::path& aside) {
  fmt::print("{}the outcomes of transactions that have no message left are now forgotten\n",
             (std::ostringstream() << std::ifstream(aside / "lost.txt").rdbuf()).str());
}

// Fills the data directory, or else leaves it as it was.
void restore_into(const fs::path& data_dir, std::uint64_t log_id, const std::function<void(Restorer&)>& read) {
  const bool existed = fs::exists(data_dir);
  struct stat status{};
  if (::stat(data_dir.c_str(), &status) == 0) require_owner(data_dir, status);
  storage::NewDataDirectory directory(data_dir);
  Time as_of;
  try {
    storage::PosixDirectory log(directory.log_path());
    const auto index = storage::open_leveldb_index(directory.index_path());
    spdlog::set_level(spdlog::level::err);  // Recovery would warn that there is no index yet.
    SystemHost host;
    Restorer restorer({log, *index}, host, log_id);
    read(restorer);
    as_of = restorer.finish();
  } catch (...) {
    directory.abandon();
    if (!existed) fs::remove(data_dir);
    throw;
  }
  directory.finish();
  fmt::print("Restored {} to {:%FT%T}Z. Start a broker on it. It is held until you run 'halfmq resume'.\n",
             wire::printable(data_dir.string()), fmt::gmtime(std::chrono::system_clock::to_time_t(as_of)));
}

// What the survivor has not seen committed may have been confirmed all the same, so all of its log counts.
void restore_survivor(const fs::path& from, const fs::path& data_dir) {
  storage::DataDirectory survivor(from, storage::Access::read_only);
  const auto index = survivor.open_index(storage::Access::read_only);
  const Findings findings = verify({survivor.log(), *index});
  const storage::Survey& survey = findings.survey;
  if (!survey.damage.empty())
    throw std::runtime_error(survey.damage.front().description +
                             "; 'halfmq-broker repair --leave-cluster' salvages the rest");
  if (survey.segments.empty() || read_node_file(survivor.log()).has_copy() ||
      findings.log_start < survey.segments.front())
    throw std::runtime_error(from.string() + " has no log, or was still copying it from another node");
  restore_into(data_dir, survey.id, [&](Restorer& restorer) {
    for (IndexRows rows = read_outcomes(*index, ""); !rows.empty();
         rows = read_outcomes(*index, rows.rbegin()->key() + '\0'))
      restorer.add_rows(rows);
    storage::read_batches(survivor.log(), survey.segments.front(), survey.end,
                          std::bind_front(&Restorer::add_batch, &restorer));
  });
}

}  // namespace

void run_restore(const fs::path& from, const fs::path& data_dir) {
  if (fs::exists(from / "log")) return restore_survivor(from, data_dir);
  storage::PosixDirectory source(from, storage::Access::read_only);
  if (!source.try_lock()) throw std::runtime_error(from.string() + " is in use by another process");
  restore_into(data_dir, backup::read_manifest(source).log_id(), [&](Restorer& restorer) {
    backup::read_backup(source, std::bind_front(&Restorer::add_rows, &restorer),
                        std::bind_front(&Restorer::add_batch, &restorer));
  });
}

void run_verify(const fs::path& data_dir) {
  storage::DataDirectory directory(existing(data_dir, storage::Access::read_only), storage::Access::read_only);
  const Findings findings = examine(directory);
  if (findings.survey.damage.empty()) return;
  if (findings.is_of_a_cluster) throw std::runtime_error(std::string("the log is damaged; ") + kRejoin);
  throw std::runtime_error("the log is damaged; 'halfmq-broker repair' salvages the rest");
}

void run_repair(const fs::path& data_dir, bool leaves_cluster) {
  storage::DataDirectory directory(existing(data_dir, storage::Access::read_write));
  if (const auto& aside = directory.resumed_repair()) {
    print_losses(*aside);
    fmt::print("finished a repair that was interrupted; the old log is in {}\n", wire::printable(aside->string()));
  }
  const Findings findings = examine(directory);
  if (findings.survey.damage.empty() && !(findings.is_of_a_cluster && leaves_cluster)) return;
  if (findings.is_of_a_cluster && !leaves_cluster) throw std::runtime_error(kRejoin);

  const fs::path workshop = directory.begin_repair();
  Repaired repaired;
  try {
    repaired = write_new_log(directory, findings, workshop);
  } catch (...) {
    fs::remove_all(workshop);  // It may be what has filled the disk.
    throw;
  }
  const fs::path aside = directory.commit_repair();
  print_losses(aside);
  fmt::print("kept {} message(s), with {} loss(es); the old log is in {}\n", repaired.messages, repaired.losses.size(),
             wire::printable(aside.string()));
}

}  // namespace halfmq::broker
