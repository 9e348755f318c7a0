// The state table of a half transaction.
#pragma once

#include <cstdint>

#include "proto/wire.pb.h"

namespace halfmq::broker {

enum class TxnState : std::uint8_t {
  not_stored = wire::NOT_STORED,
  prepared = wire::PREPARED,
  presumed_rolled_back = wire::PRESUMED_ROLLED_BACK,
  committed = wire::COMMITTED,
  rolled_back = wire::ROLLED_BACK,
};

enum class Decider : std::uint8_t {
  nobody = wire::NOBODY,
  producer = wire::PRODUCER,
  human = wire::OPERATOR,
  checker = wire::CHECKER,
  coordinator = wire::COORDINATOR,
};

enum class Verdict : std::uint8_t {
  commit,
  roll_back,
  // A hand-written checker that finds no row cannot tell "aborted" from "still running".
  guess_roll_back,
};

enum class Ruling : std::uint8_t { changes, stands, conflicts, unknown_id };

[[nodiscard]] constexpr TxnState state_wanted_by(Verdict verdict) {
  if (verdict == Verdict::guess_roll_back) return TxnState::presumed_rolled_back;
  return verdict == Verdict::commit ? TxnState::committed : TxnState::rolled_back;
}

// Whether `verdict` moves a transaction to state_wanted_by(verdict). The first firm verdict wins.
[[nodiscard]] constexpr Ruling rule(TxnState state, Verdict verdict) {
  if (verdict == Verdict::guess_roll_back) return state == TxnState::prepared ? Ruling::changes : Ruling::stands;
  if (state == TxnState::committed || state == TxnState::rolled_back) {
    return state == state_wanted_by(verdict) ? Ruling::stands : Ruling::conflicts;
  }
  // A rollback of an unknown id is recorded, so that a prepare which arrives after it fails.
  return state == TxnState::not_stored && verdict == Verdict::commit ? Ruling::unknown_id : Ruling::changes;
}

}  // namespace halfmq::broker
