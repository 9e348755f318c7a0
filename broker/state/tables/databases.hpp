#pragma once

#include <map>
#include <string>
#include <utility>

#include "proto/record.pb.h"

namespace halfmq::broker {

// The applications' databases: the generation of each, and the consumer groups and workflow services bound to it.
class Databases {
 public:
  // A consumer group, or a workflow service.
  using Reader = std::pair<wire::GenerationReport::Role, std::string>;

  [[nodiscard]] const std::map<std::string, record::Database>& all() const { return known_; }
  // The identity of each reader's database.
  [[nodiscard]] const std::map<Reader, std::string>& bindings() const { return bindings_; }

  // An unknown database is at generation 0.
  [[nodiscard]] const record::Database& at(const std::string& identity) const {
    const auto found = known_.find(identity);
    return found != known_.end() ? found->second : record::Database::default_instance();
  }

  void change(const record::Database& changed) { known_[changed.identity()].MergeFrom(changed); }
  void forget(const std::string& identity) { known_.erase(identity); }
  void unbind(const Reader& reader) { bindings_.erase(reader); }
  void bind(const record::Binding& binding) {
    const Reader reader{binding.role(), binding.name()};
    if (binding.database().empty()) return unbind(reader);
    bindings_[reader] = binding.database();
  }

  void add_to_snapshot(record::Snapshot& snapshot) const {
    for (const auto& [identity, database] : known_) *snapshot.add_databases() = database;
    for (const auto& [reader, identity] : bindings_) {
      auto& binding = *snapshot.add_bindings();
      binding.set_role(reader.first);
      binding.set_name(reader.second);
      binding.set_database(identity);
    }
  }

  void restore(const record::Snapshot& snapshot) {
    for (const auto& database : snapshot.databases()) change(database);
    for (const auto& binding : snapshot.bindings()) bind(binding);
  }

 private:
  std::map<std::string, record::Database> known_;
  std::map<Reader, std::string> bindings_;
};

}  // namespace halfmq::broker
