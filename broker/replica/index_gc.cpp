#include "broker/replica/index_gc.hpp"

#include <boost/endian/conversion.hpp>
#include <memory>

#include "broker/state/base/rows.hpp"
#include "storage/index/named_rows.hpp"

namespace halfmq::broker {
namespace {

// Jobs are short, so that a checkpoint on the same worker does not wait long.
constexpr std::size_t kKeysPerJob = 8192;

bool is_stale(storage::Index& index, const std::string& key, storage::Position horizon) {
  if (key.front() != kFinishedWorkflowRows) return checkpoint_of_row(key) <= horizon;
  const auto row = index.get(key);
  return row && storage::NamedRows::decode(*row).position < horizon;
}

}  // namespace

storage::Position checkpoint_of_row(std::string_view key) {
  const auto* last = reinterpret_cast<const unsigned char*>(key.substr(key.size() - sizeof(std::uint64_t)).data());
  const std::uint64_t number = boost::endian::load_big_u64(last);
  // Postings sort the newest first.
  const char table = key.front();
  return storage::Position{table == kKeyPostings || table == kLetterPostings || table == kAttemptPostings ? ~number
                                                                                                          : number};
}

void IndexGc::advance(Horizons horizons, std::uint64_t log_bytes) {
  if (busy_) return;
  const auto plan = [&](storage::Position& swept, storage::Position horizon, std::initializer_list<char> tables) {
    if (horizon <= swept + log_bytes / 4) return;
    swept = horizon;
    for (const char table : tables) walks_.push_back({storage::row_key(table), horizon});
  };
  if (walks_.empty()) {
    plan(swept_.messages, horizons.messages,
         {kEntryPages, kForwardPages, kKeyPostings, kLetterPostings, kAttemptPostings, kFinishedWorkflowRows});
    plan(swept_.outcomes, horizons.outcomes, {kOutcomePages});
  }
  if (walks_.empty()) return;

  busy_ = true;
  const auto keys = std::make_shared<std::vector<std::string>>();
  const auto job = [&index = index_, keys, walk = walks_.front()] {
    *keys = index.keys(walk.from, kKeysPerJob);
    storage::RowChanges stale;
    for (const std::string& key : *keys) {
      if (is_stale(index, key, walk.horizon)) stale.push_back({key, std::nullopt});
    }
    if (!stale.empty()) index.write(stale);
  };
  worker_.run(job, [this, keys] {
    busy_ = false;
    keys->size() < kKeysPerJob ? walks_.pop_front() : void(walks_.front().from = keys->back());
  });
}

}  // namespace halfmq::broker
