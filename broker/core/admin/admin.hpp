#pragma once

#include <string_view>

#include "broker/core/common/catalog.hpp"
#include "broker/core/consume/dispatcher.hpp"
#include "broker/core/produce/check_back.hpp"
#include "broker/core/pull/filters.hpp"

namespace halfmq::broker {

// What operators ask that spans the parts of the core: descriptions, and deleting what may be in use.
// Every call may throw a Refusal. A list is one page of bounded size, of the items after the given one.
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

  // What an SDK asks before it deletes its rows: which of these transactions can still be committed, and when the
  // oldest message that the group may still be given became visible (kNever if there is none; may throw NotLoaded).
  [[nodiscard]] wire::TransactionIds filter_undecided(const wire::TransactionIds& asked) const;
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
