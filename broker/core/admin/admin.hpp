#pragma once

#include <string_view>

#include "broker/core/common/catalog.hpp"
#include "broker/core/consume/dispatcher.hpp"
#include "broker/core/produce/check_back.hpp"
#include "broker/core/pull/filters.hpp"

namespace halfmq::broker {

// Serves the operator requests that span several parts of the core: describing topics, groups and transactions, and
// deleting what may be in use. Every call may throw a Refusal. A list call returns one page of bounded size, with the
// items that follow `after`.
class Admin {
 public:
  Admin(const State& state, Catalog& catalog, const CheckBack& check_back, const Dispatcher& dispatcher,
        const Filters& filters, TimeIndex& time_index)
      : state_(state),
        catalog_(catalog),
        check_back_(check_back),
        dispatcher_(dispatcher),
        filters_(filters),
        time_index_(time_index) {}

  [[nodiscard]] wire::Topics::Topic show_topic(std::string_view name) const;
  [[nodiscard]] wire::Topics list_topics(std::string_view after) const;
  void delete_topic(std::string_view name);

  [[nodiscard]] wire::Groups::Group show_group(std::string_view name) const;
  [[nodiscard]] wire::Groups list_groups(std::string_view after) const;
  void delete_group(std::string_view name);

  // May also throw NotLoaded.
  [[nodiscard]] wire::Transactions::Transaction show_transaction(TxnId id) const;
  [[nodiscard]] wire::Transactions list_open_transactions(TxnId after) const;

  // An SDK asks these two questions before it deletes old rows from its database.
  // Returns those of the transactions that can still be committed.
  [[nodiscard]] wire::TransactionIds filter_undecided(const wire::TransactionIds& asked) const;
  // When the oldest message that the group may still receive became visible, or kNever. May throw NotLoaded.
  [[nodiscard]] Time oldest_unsettled(std::string_view group_name) const;

 private:
  const State& state_;
  Catalog& catalog_;
  const CheckBack& check_back_;
  const Dispatcher& dispatcher_;
  const Filters& filters_;
  TimeIndex& time_index_;
};

}  // namespace halfmq::broker
