// The C interface to TiKV's raft-rs, which lib.rs implements. Only Consensus calls it.
//
// The library sees the index and the term of each entry, and changes of members. It never sees a payload, a clock or a
// disk. A broken invariant aborts the process, so a message from a peer must be checked before it is stepped.
#pragma once

#include <cstddef>
#include <cstdint>

namespace halfmq::raft {

template <class Item>
struct Span {
  const Item* data;
  std::size_t size;
};

// NOLINTBEGIN(performance-enum-size): the sizes are part of the interface.
enum class Change : std::uint64_t { none, add_learner, promote, remove };

enum class Kind : std::uint64_t {
  append,
  append_response,
  heartbeat,
  heartbeat_response,
  pre_vote,
  pre_vote_response,
  vote,
  vote_response,
  timeout_now,
};
// NOLINTEND(performance-enum-size)

struct Entry {
  std::uint64_t index;
  std::uint64_t term;
  std::uint64_t member;
  Change change;
};

// The fields have the meanings that they have in the library's own Message.
struct Message {
  Kind kind;
  std::uint64_t from;
  std::uint64_t to;
  std::uint64_t term;
  std::uint64_t index;
  std::uint64_t log_term;
  std::uint64_t commit;
  std::uint64_t commit_term;
  std::uint64_t reject_hint;
  std::uint64_t context;
  bool reject;
};

struct Setup {
  std::uint64_t id;
  std::uint64_t term;
  std::uint64_t vote;
  std::size_t election_ticks;
  std::size_t heartbeat_ticks;
  Span<std::uint64_t> voters;  // The members are those as of the first entry.
  Span<std::uint64_t> learners;
  Span<Entry> entries;  // The last committed one, and all after it. All are synced.
};

// Receives what the library wants done. The callbacks must not throw, or call the library.
struct Sink {
  void* context;
  // The entry replaces any with its index, and all after that.
  void (*store)(void*, const Entry&);
  // An append carries that many entries after its index. With `after_sync`, all stored so far must be synced first.
  void (*send)(void*, const Message&, std::size_t entries, bool after_sync);
  // A majority has answered that round of raft_ask_quorum().
  void (*confirm)(void*, std::uint64_t round);
};

struct Status {
  std::uint64_t term;
  std::uint64_t vote;
  std::uint64_t leader;  // Zero if none is known.
  std::uint64_t commit;
  std::uint64_t last;
  bool is_voter;
  bool is_alone;  // This node is the only voter.
  bool is_transferring;
  bool is_changing_members;
};

struct Progress {
  std::uint64_t matched;  // The follower has synced the leader's log up to this index.
  std::uint64_t next;
};

struct Node;

extern "C" {

Node* raft_new(const Setup& setup);
void raft_free(Node* node);

// `timeout_ticks`, from one election timeout to just below two, replaces the library's own random choice.
void raft_tick(Node* node, std::size_t timeout_ticks);
void raft_step(Node* node, const Message& message, Span<Entry> entries);
// False unless this node leads, and is not handing over.
bool raft_propose(Node* node, const Entry& entry);

// Returns zero if there was nothing to do, and else a number for raft_synced(). It applies committed changes of
// members.
std::uint64_t raft_ready(Node* node, const Sink& sink);
void raft_synced(Node* node, std::uint64_t ready);
// The entries up to this committed index have left memory.
void raft_forget(Node* node, std::uint64_t index);

Status raft_status(const Node* node);
Progress raft_progress(const Node* node, std::uint64_t id);

void raft_campaign(Node* node);
void raft_transfer(Node* node, std::uint64_t to);
// Asks the voters whether this node still leads. It is ignored until the leader has committed an entry of its own term.
void raft_ask_quorum(Node* node, std::uint64_t round);
// Makes a follower behave as if it had not heard from its leader for one election timeout.
void raft_expire_leader(Node* node);
}

}  // namespace halfmq::raft
