// halfmq-broker verify and repair, on a stopped broker's data directory. Each prints its report.
#pragma once

#include <filesystem>

namespace halfmq::broker {

// Throws if it finds damage.
void run_verify(const std::filesystem::path& data_dir);
void run_repair(const std::filesystem::path& data_dir, bool leaves_cluster);

}  // namespace halfmq::broker
