#pragma once

#include <deque>
#include <functional>
#include <map>

#include "broker/raft/binding/binding.hpp"
#include "broker/raft/frame.hpp"
#include "broker/raft/own_file.hpp"
#include "broker/replica/replica.hpp"

namespace halfmq::broker {

struct RaftTiming {
  Duration tick{10};
  std::size_t heartbeat_ticks = 5;
  std::size_t election_ticks = 50;

  [[nodiscard]] Duration election_timeout() const { return tick * static_cast<Duration::rep>(election_ticks); }
};

// Runs raft-rs on a replica. The library elects and agrees; this class stores what it says to store, attaches the
// batches to its messages, and holds each message until what it promises is on disk.
class Consensus {
 public:
  using Send = std::function<void(std::uint64_t to, PeerFrame frame)>;

  // The replica must be as recovery has left it, but for an open batch. The voters are those of its state.
  Consensus(Replica& replica, OwnFile& file, Host& host, RaftTiming timing, Send send);

  [[nodiscard]] raft::Status status() const { return raft::raft_status(raft_.get()); }
  [[nodiscard]] raft::Progress progress(std::uint64_t id) const { return raft::raft_progress(raft_.get(), id); }

  // These change neither the log nor the state before the next advance().

  // A message that the library could not survive is dropped.
  void step(std::uint64_t from, const peer::Raft& message, const std::vector<storage::Batch>& batches = {});
  void tick();
  // The leader's connection has been reset, so it is probably dead. The nodes stand for election soon, by their rank.
  void suspect_leader(std::size_t rank);
  void campaign() { raft::raft_campaign(raft_.get()); }
  void transfer(std::uint64_t to) { raft::raft_transfer(raft_.get(), to); }

  // These two advance by themselves.

  // Makes the open batch the next entry. False unless this node leads, and is not handing over.
  [[nodiscard]] bool propose(raft::Change change, std::uint64_t member);
  // Asks whether this node still leads. confirmed_round() reaches the result once a majority has said so.
  [[nodiscard]] std::uint64_t ask_quorum();
  [[nodiscard]] std::uint64_t confirmed_round() const { return confirmed_round_; }

  void advance();

 private:
  struct Outgoing {
    std::uint64_t to;
    PeerFrame frame;
  };
  // What the library has asked for in one call, and is not on disk yet.
  struct Unsynced {
    std::uint64_t ready;
    std::uint64_t log_changes;
    std::vector<Outgoing> messages;
  };

  [[nodiscard]] bool is_sound(const peer::Raft& message, const std::vector<storage::Batch>& batches) const;
  [[nodiscard]] std::optional<storage::Position> end_of(storage::EntryId id) const;
  [[nodiscard]] bool take_ready();
  void store(const raft::Entry& entry);
  [[nodiscard]] std::optional<PeerFrame> frame_of(const raft::Message& message, std::size_t entries) const;

  Replica& replica_;
  storage::Log& log_;
  OwnFile& file_;
  Host& host_;
  RaftTiming timing_;
  Send send_;
  std::unique_ptr<raft::Node, decltype(&raft::raft_free)> raft_{nullptr, raft::raft_free};

  std::map<std::pair<std::uint64_t, std::uint64_t>, storage::Batch> received_;  // By index and term, until advance().
  std::deque<Unsynced> unsynced_;
  std::vector<Outgoing> outbox_;  // These wait only for the term and the vote to be saved.
  std::size_t timeout_ticks_ = 0;
  std::size_t ticks_until_draw_ = 0;
  std::uint64_t asked_round_ = 0;
  std::uint64_t confirmed_round_ = 0;
};

}  // namespace halfmq::broker
