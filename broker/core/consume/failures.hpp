#pragma once

#include <string_view>

#include "broker/core/common/catalog.hpp"
#include "broker/core/common/journal.hpp"
#include "broker/core/common/traffic.hpp"
#include "broker/core/consume/recent_errors.hpp"

namespace halfmq::broker {

struct FailedAttempt {
  const Group* group = nullptr;
  const Topic* topic = nullptr;
  Address address{};
  std::uint32_t number = 0;
  std::string_view error;
  bool is_final = false;  // Its consumer has said that no retry would succeed.
};

// Records the retry or the dead letter that follows a failed attempt, for members and pull consumers alike.
class Failures {
 public:
  Failures(Journal& journal, Catalog& catalog, Traffic& traffic, Host& host)
      : journal_(journal), catalog_(catalog), traffic_(traffic), host_(host) {}

  // The group's retry policy: whether a dead letter follows this attempt, and if not, how soon a retry does.
  [[nodiscard]] static bool is_last(const FailedAttempt& attempt);
  [[nodiscard]] static Duration back_off_after(const FailedAttempt& attempt);

  void retry_or_give_up(const FailedAttempt& attempt, Duration delay, bool blocks);
  void retry(const FailedAttempt& attempt, Duration delay, bool set_aside);
  // As retry(), for an attempt that may yet succeed.
  void postpone(const FailedAttempt& attempt, Duration delay, bool set_aside);
  // Postpones a message whose bytes are damaged, without counting an attempt. Does nothing if it is settled.
  void withhold(const Group& group, const Progress& progress, Address address, bool set_aside);
  // Makes a dead letter. Do not call this for a message that is already a dead letter: retry that instead.
  void give_up(const FailedAttempt& attempt, bool blocks);

  [[nodiscard]] const RecentErrors& recent_errors() const { return recent_errors_; }

 private:
  Journal& journal_;
  Catalog& catalog_;
  Traffic& traffic_;
  Host& host_;
  RecentErrors recent_errors_;
};

}  // namespace halfmq::broker
