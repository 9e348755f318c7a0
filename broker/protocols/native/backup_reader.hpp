#pragma once

#include "broker/engine/engine.hpp"

namespace halfmq::broker {

// Serves one connection's requests for the parts of a backup.
class BackupReader {
 public:
  // `changed` is called when a part has been read.
  BackupReader(Engine& engine, std::function<void()> changed) : engine_(engine), changed_(std::move(changed)) {}

  // False while the disk is being read. Call it again with the same request then.
  [[nodiscard]] bool serve(const wire::BackupRequest& request, wire::BackupPart& part);

 private:
  struct Reading {
    wire::BackupPart part;
    std::optional<PeerFrame> chunk;
  };

  void begin(const wire::BackupRequest& request);

  Engine& engine_;
  std::function<void()> changed_;
  std::string name_;
  std::shared_ptr<Reading> reading_;
};

}  // namespace halfmq::broker
