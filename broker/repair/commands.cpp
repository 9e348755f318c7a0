#include "broker/repair/commands.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "broker/repair/repair.hpp"
#include "broker/server/system_host.hpp"
#include "storage/data_directory.hpp"
#include "storage/leveldb_index.hpp"

namespace halfmq::broker {
namespace {

namespace fs = std::filesystem;

fs::path existing(const fs::path& data_dir) {
  struct stat log{};
  if (::stat((data_dir / "log").c_str(), &log) != 0 || !S_ISDIR(log.st_mode))
    throw std::runtime_error(
        fmt::format("{} is not a data directory that this user can read: it has no log/", data_dir.string()));
  if (::geteuid() == 0 && log.st_uid != 0) {
    throw std::runtime_error(fmt::format(
        "{} belongs to another user, who could not open the files that root leaves; run this with sudo -u '#{}'",
        data_dir.string(), log.st_uid));
  }
  return data_dir;
}

Findings examine(storage::DataDirectory& directory) {
  const auto index = storage::open_leveldb_index(directory.index_path());
  Findings findings = verify({directory.log(), *index});
  const storage::Survey& survey = findings.survey;
  fmt::print("{} segment(s), {} intact record(s)\n", survey.segments.size(), survey.records);
  if (survey.has_torn_tail)
    fmt::print("the last write is unfinished; no client was told of it, and the next start erases it\n");
  for (const storage::Damage& damage : survey.damage) fmt::print("damaged: {}\n", wire::printable(damage.description));
  if (survey.damage.empty()) fmt::print("no damage\n");
  return findings;
}

fs::path unused_name(const fs::path& data_dir) {
  int number = 1;
  while (fs::exists(data_dir / fmt::format("damaged-{}", number))) ++number;
  return data_dir / fmt::format("damaged-{}", number);
}

}  // namespace

void run_verify(const fs::path& data_dir) {
  storage::DataDirectory directory(existing(data_dir));
  if (examine(directory).survey.damage.empty()) return;
  throw std::runtime_error("the log is damaged; 'halfmq-broker repair' salvages the rest");
}

void run_repair(const fs::path& data_dir) {
  storage::DataDirectory directory(existing(data_dir));
  const Findings findings = examine(directory);
  if (findings.survey.damage.empty()) return;

  const fs::path aside = unused_name(data_dir);
  storage::PosixDirectory kept(aside);
  Repaired repaired;
  try {
    storage::PosixDirectory target(aside / "log");
    fs::copy(directory.index_path(), aside / "scratch");
    const auto scratch = storage::open_leveldb_index(aside / "scratch");
    SystemHost host;
    repaired = repair({directory.log(), *scratch}, findings, target, host);
  } catch (...) {
    fs::remove_all(aside);
    throw;
  }
  fs::remove_all(aside / "scratch");

  std::string report;
  for (const std::string& loss : repaired.losses) report += fmt::format("lost: {}\n", wire::printable(loss));
  const auto file = kept.create("lost.txt");
  file->write(0, report);
  file->sync();

  // In one step, so that a crash leaves the old log or the new one, and never none.
  fs::rename(directory.index_path(), aside / "index");
  storage::PosixDirectory(data_dir).sync();
  if (::renameat2(AT_FDCWD, (aside / "log").c_str(), AT_FDCWD, (data_dir / "log").c_str(), RENAME_EXCHANGE) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot put the new log in place");
  }
  kept.sync();
  storage::PosixDirectory(data_dir).sync();
  report += "the outcomes of transactions that have no message left are now forgotten\n";
  fmt::print("{}kept {} message(s), with {} loss(es); the old log is in {}\n", report, repaired.messages,
             repaired.losses.size(), wire::printable(aside.string()));
}

}  // namespace halfmq::broker
