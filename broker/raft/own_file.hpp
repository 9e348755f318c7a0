#pragma once

#include "broker/replica/node_file.hpp"
#include "storage/fs/worker.hpp"

namespace halfmq::broker {

// The node's file, as the event loop sees it: changes count at once, and are saved in the background.
class OwnFile {
 public:
  // Reads the file, and so blocks.
  OwnFile(storage::Directory& directory, storage::Worker& writer)
      : directory_(directory), writer_(writer), contents_(read_node_file(directory)) {}

  [[nodiscard]] const peer::NodeFile& get() const { return contents_; }
  [[nodiscard]] peer::NodeFile& change() {
    is_changed_ = true;
    return contents_;
  }

  // Starts saving the changes, if there are any. Log writes that are started later reach the disk after them.
  void save() {
    if (!std::exchange(is_changed_, false)) return;
    ++saving_;
    writer_.run([this, contents = contents_] { write_node_file(directory_, contents); }, [this] { --saving_; });
  }
  [[nodiscard]] bool is_saved() const { return !is_changed_ && saving_ == 0; }

 private:
  storage::Directory& directory_;
  storage::Worker& writer_;
  peer::NodeFile contents_;
  bool is_changed_ = false;
  int saving_ = 0;
};

}  // namespace halfmq::broker
