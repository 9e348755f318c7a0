#include "broker/offline_commands.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include <fstream>
#include <sstream>
#include "broker/repair/repair.hpp"
#include "broker/server/system_host.hpp"
#include "storage/data_directory.hpp"
#include "storage/index/leveldb_index.hpp"

namespace halfmq::broker {
namespace {

namespace fs = std::filesystem;

constexpr auto kRejoin =
    "this is a node of a cluster, so empty its data directory and start it, and it copies the data from the others. "
    "If they are lost for good, 'halfmq-broker repair --leave-cluster' makes it a single broker";

fs::path existing(const fs::path& data_dir, storage::Access access) {
  struct stat log{};
  if (::stat((data_dir / "log").c_str(), &log) != 0 || !S_ISDIR(log.st_mode))
    throw std::runtime_error(
        fmt::format("{} is not a data directory that this user can read: it has no log/", data_dir.string()));
  if (access == storage::Access::read_write && ::geteuid() == 0 && log.st_uid != 0) {
    throw std::runtime_error(fmt::format(
        "{} belongs to another user, who could not open the files that root leaves; run this with sudo -u '#{}'",
        data_dir.string(), log.st_uid));
  }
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

}  // namespace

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
