#pragma once

#include <string_view>

#include "broker/core/common/catalog.hpp"
#include "broker/core/consume/dispatcher.hpp"
#include "broker/core/produce/check_back.hpp"

namespace halfmq::broker {

// Serves the operator requests that span several parts of the core: describing transactions, and
// deleting what may be in use. Every call may throw a Refusal. A list call returns one page of bounded size, with the
// items that follow `after`.
class Admin {
 public:
  Admin(Journal& journal, Catalog& catalog, const CheckBack& check_back, const Dispatcher& dispatcher,
        TimeIndex& time_index)
      : journal_(journal),
        state_(journal.state()),
        catalog_(catalog),
        check_back_(check_back),
        dispatcher_(dispatcher),
        time_index_(time_index) {}

  void delete_topic(std::string_view name);
  void delete_group(std::string_view name);

  // May also throw NotLoaded.
  [[nodiscard]] wire::Transactions::Transaction show_transaction(TxnId id) const;
  [[nodiscard]] wire::Transactions list_open_transactions(TxnId after) const;

  // Records that a backup has just been finished, unless some node of the cluster could not read that record.
  void note_backup();

  // An SDK asks these two questions before it deletes old rows from its database.
  // Returns those of the transactions that can still be committed.
  [[nodiscard]] wire::TransactionIds filter_undecided(const wire::TransactionIds& asked) const;
  // When the oldest message that the group may still receive became visible, or kNever. May throw NotLoaded.
  [[nodiscard]] Time oldest_unsettled(std::string_view group_name) const;

 private:
  Journal& journal_;
  const State& state_;
  Catalog& catalog_;
  const CheckBack& check_back_;
  const Dispatcher& dispatcher_;
  TimeIndex& time_index_;
};

}  // namespace halfmq::broker
