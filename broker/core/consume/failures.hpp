#pragma once

#include <string_view>

#include "broker/core/common/catalog.hpp"
#include "broker/core/common/journal.hpp"

namespace halfmq::broker {

struct FailedAttempt {
  const Group* group = nullptr;
  const Topic* topic = nullptr;
  Address address{};
  std::uint32_t number = 0;
  std::string_view error;
};

// Records the retry or the dead letter that follows a failed attempt, for members and pull consumers alike.
class Failures {
 public:
  Failures(Journal& journal, Catalog& catalog, Host& host) : journal_(journal), catalog_(catalog), host_(host) {}

  void retry(const FailedAttempt& attempt, Duration delay, bool set_aside);
  // Postpones a message whose bytes are damaged, without counting an attempt. Does nothing if it is settled.
  void withhold(const Group& group, const Progress& progress, Address address, bool set_aside);
  // Makes a dead letter. Do not call this for a message that is already a dead letter: retry that instead.
  void give_up(const FailedAttempt& attempt, bool blocks);

 private:
  Journal& journal_;
  Catalog& catalog_;
  Host& host_;
};

}  // namespace halfmq::broker
