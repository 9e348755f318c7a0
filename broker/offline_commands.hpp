// halfmq-broker verify, restore and repair, on a data directory that no broker is using. Each prints its report.
#pragma once

#include <filesystem>

namespace halfmq::broker {

// Throws if it finds damage.
void run_verify(const std::filesystem::path& data_dir);
// `from` is a backup, or the data directory of a cluster's last survivor. It is only read.
void run_restore(const std::filesystem::path& from, const std::filesystem::path& data_dir);
void run_repair(const std::filesystem::path& data_dir, bool leaves_cluster);

}  // namespace halfmq::broker
