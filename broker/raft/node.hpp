#pragma once

#include "broker/raft/consensus.hpp"
#include "broker/raft/counted_workers.hpp"
#include "broker/raft/log_copy.hpp"
#include "broker/raft/log_source.hpp"
#include "broker/raft/membership.hpp"
#include "broker/raft/outcome_copy.hpp"

namespace halfmq::broker {

struct ClusterOptions {
  std::vector<std::string> peers;               // Sorted, with this node's address. Empty for a single broker.
  std::string address;                          // This node's.
  std::string client_address;                   // Where the SDKs can reach this node.
  std::map<std::string, std::string> settings;  // Those that must be the same on all nodes, by their flags.
  RaftTiming timing;
  ScrubOptions scrub;
  std::uint32_t feature_level = kHighestFeatureLevel;  // The highest that this node admits to supporting.
};

// One member of a cluster, below the broker's rules: its replica, its part in the consensus, and how it founds or joins
// the cluster and catches up. A single broker is a cluster of one, and then needs neither a network nor ticks.
//
// It lives on the event loop, and the workers must have stopped before it is destroyed.
class Node {
 public:
  // Recovers, and so blocks. It writes nothing to the log before the first advance(). Without peers, `network` may be
  // null.
  Node(Disk disk, storage::Workers workers, Host& host, Network* network, const ReplicaOptions& replica,
       ClusterOptions options);

  // A node that does not lead may build these three anew during advance().
  [[nodiscard]] const Scrubber& scrubber() const { return *scrubber_; }
  [[nodiscard]] Replica& replica() { return *replica_; }
  [[nodiscard]] const Replica& replica() const { return *replica_; }
  [[nodiscard]] Consensus& consensus() { return *consensus_; }
  [[nodiscard]] raft::Status status() const { return consensus_->status(); }

  [[nodiscard]] const ClusterOptions& options() const { return options_; }
  [[nodiscard]] const Peers& peers() const { return peers_; }
  [[nodiscard]] std::uint64_t id() const { return file_.get().id(); }
  // The term that this node leads, or zero.
  [[nodiscard]] std::uint64_t term_led() const;
  [[nodiscard]] bool is_founded() const;
  // Whether this node has a vote, and lacks little of the log.
  [[nodiscard]] bool has_caught_up() const {
    return takes_part() && status().is_voter && !is_replacing_log() && (!is_behind_ || term_led() != 0);
  }
  // An operator has removed this node, and it takes no further part.
  [[nodiscard]] bool has_left() const { return has_left_; }
  // The log could not be opened, and is being mended.
  [[nodiscard]] bool is_healing() const { return healing_ != nullptr; }
  // What is wrong with this node's data. Empty if nothing is.
  [[nodiscard]] std::string trouble() const;
  // A frame from this node, with no kind yet, and the one that introduces it.
  [[nodiscard]] peer::Frame envelope() const;
  [[nodiscard]] peer::Frame presence() const;
  [[nodiscard]] bool accepts(const peer::Frame& frame) const { return peers_.accepts(frame, cluster()); }

  // These three can end this node's leadership, but change neither its log nor its state. Call advance() afterwards.
  void receive(PeerFrame frame);
  // That node's connection has been reset.
  void lost(const std::string& address);
  void tick_if_due();

  void advance();
  // By Host::elapsed().
  [[nodiscard]] Duration next_deadline() const;

  // Tells the followers to wait for this leader though it is silent. It takes effect with the next advance().
  void set_pausing(bool is_pausing) {
    is_pausing_ = is_pausing;
    next_announcement_ = {};
  }
  // Tells the others not to hand over to this node.
  void begin_to_stop() { is_stopping_ = true; }
  // Takes no further part in the cluster, and has the replica take its last checkpoint.
  void stop();
  [[nodiscard]] bool stopped() const { return is_stopped_ && (is_replacing_log() || replica_->stopped()); }

  // ---- For the leader, in node_leading.cpp ----

  [[nodiscard]] LiveNodes live_nodes() const;
  [[nodiscard]] std::optional<MemberChange> next_member_change() const;
  // The voter that is fittest to take over, or the one at `address` if that is given and fit. Zero if there is none.
  [[nodiscard]] std::uint64_t successor(const std::string& address = "") const;
  // On the fullest disk of any node that can be reached.
  [[nodiscard]] std::uint64_t free_bytes() const;
  // Null unless another node would do better as the leader.
  [[nodiscard]] const char* why_unfit() const;
  // A new cluster takes no client while nodes are still joining it.
  [[nodiscard]] bool is_forming() const;
  [[nodiscard]] LogSource& source() { return source_; }

 private:
  // ---- Who this node is, in node_identity.cpp ----

  static constexpr auto kHasGoneBack = "the data directory is older than one that this node has had";

  // Builds the replica and the consensus from what is on the disk.
  void load();
  void restart(Recovered recovered);
  void restart_consensus();
  void take_new_id();
  [[nodiscard]] std::uint64_t cluster() const;
  // The address that this node's id was last known at, if that is another node's. Otherwise null.
  [[nodiscard]] const std::string* former_address() const;
  // Whether any node that knows this one has had the time to say so.
  [[nodiscard]] bool has_listened_for_a_while() const {
    return host_.elapsed() >= started_at_ + 4 * options_.timing.election_timeout();
  }
  void check_id();
  void join_again(const std::string& reason, std::uint64_t cluster);
  [[nodiscard]] bool takes_part() const;
  void found_if_due();
  void follow_members();

  // ---- Catching up, in node_catch_up.cpp ----

  [[nodiscard]] bool is_replacing_log() const { return file_.get().has_copy() || must_reload_ || healing_; }
  void take_fetch(const peer::Frame& frame);
  void take_mending(PeerFrame frame);
  void take_raft(const PeerFrame& frame);
  void take_chunk(PeerFrame frame);
  void begin_copy(std::uint64_t cluster, storage::EntryId until);
  void continue_copy();
  void fetch_if_due();

  // ---- A log that cannot be opened, in node_healing.cpp ----

  struct Healing {
    std::string damage;
    // The part of the damaged segment that is before the checkpoint.
    storage::Position from{};
    storage::Position until{};
    storage::Position checkpoint{};
    bool is_hopeless = false;  // Only a new copy of the whole log will do.
    bool has_new_id = false;
    bool has_begun_mending = false;
    Duration retry_at{};
  };

  void begin_healing(const storage::LogDamaged& damage);
  void continue_healing();
  void retry_mending();

  void send(const std::string& address, PeerFrame frame);
  void announce();
  [[nodiscard]] bool is_leader_pausing() const;
  // Has an election come soon, if that node is the leader.
  void suspect(const std::string& address);

  Disk disk_;
  CountedWorkers workers_;
  Host& host_;
  Network* network_;
  ReplicaOptions replica_options_;
  ClusterOptions options_;
  OwnFile file_;
  Peers peers_;
  LogSource source_;
  std::unique_ptr<Replica> replica_;
  std::unique_ptr<Consensus> consensus_;
  std::unique_ptr<Scrubber> scrubber_;
  std::unique_ptr<OutcomeCopy> outcome_copy_;
  std::unique_ptr<LogCopy> copy_;
  std::unique_ptr<Healing> healing_;
  Duration started_at_ = host_.elapsed();

  Duration next_tick_{};
  Duration next_announcement_{};
  std::tuple<std::uint64_t, std::uint64_t, bool, bool, bool> announced_;

  bool is_behind_ = false;
  std::uint64_t fetch_serial_ = 0;
  Replica::Boundary fetching_after_;
  Duration fetch_again_at_{};
  std::uint64_t fetching_from_ = 0;  // A node's id.

  bool is_sure_of_id_ = false;
  bool has_left_ = false;
  bool must_reload_ = false;
  bool is_pausing_ = false;
  bool is_stopping_ = false;
  bool is_stopped_ = false;
};

}  // namespace halfmq::broker
