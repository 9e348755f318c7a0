#include "broker/raft/consensus.hpp"

namespace halfmq::broker {
namespace {

using raft::Kind;

// No real term or index comes near this, and the library adds to them without a check.
constexpr std::uint64_t kLargestNumber = std::uint64_t{1} << 62U;

template <class Item>
raft::Span<Item> span_of(const std::vector<Item>& items) {
  return {items.data(), items.size()};
}

raft::Entry entry_of(const storage::Batch& batch) {
  return {batch.entry.id.index, batch.entry.id.term, batch.entry.member, raft::Change{batch.entry.change}};
}

// What one call of raft_ready() has asked for.
struct Ready {
  struct Message {
    raft::Message message;
    std::size_t entries;
    bool after_sync;
  };

  [[nodiscard]] raft::Sink sink() {
    return {this, [](void* self, const raft::Entry& entry) { static_cast<Ready*>(self)->entries.push_back(entry); },
            [](void* self, const raft::Message& message, std::size_t count, bool after_sync) {
              static_cast<Ready*>(self)->messages.push_back({message, count, after_sync});
            },
            [](void* self, std::uint64_t confirmed) { static_cast<Ready*>(self)->round = confirmed; }};
  }

  std::vector<raft::Entry> entries;
  std::vector<Message> messages;
  std::uint64_t round = 0;
};

}  // namespace

Consensus::Consensus(Replica& replica, OwnFile& file, Host& host, RaftTiming timing, Send send)
    : replica_(replica), log_(replica.log()), file_(file), host_(host), timing_(timing), send_(std::move(send)) {
  const storage::LogTail& tail = log_.tail();
  std::vector<raft::Entry> entries{{tail.start().last.index, tail.start().last.term, 0, raft::Change::none}};
  for (const storage::Batch& batch : tail.sealed()) entries.push_back(entry_of(batch));
  std::vector<std::uint64_t> voters;
  std::vector<std::uint64_t> learners;
  for (const auto& member : replica.state().members().all())
    (member.is_voter() ? voters : learners).push_back(member.id());

  // A term that the file does not know of counts as one in which this node has voted.
  const peer::NodeFile& own = file.get();
  const std::uint64_t term = std::max({own.term(), tail.last().term, std::uint64_t{1}});
  raft_.reset(raft::raft_new({own.id(), term, term == own.term() ? own.vote() : own.id(), timing.election_ticks,
                              timing.heartbeat_ticks, span_of(voters), span_of(learners), span_of(entries)}));
}

void Consensus::step(std::uint64_t from, const peer::Raft& message, const std::vector<storage::Batch>& batches) {
  if (!is_sound(message, batches)) return;
  std::vector<raft::Entry> entries;
  for (const storage::Batch& batch : batches) {
    entries.push_back(entry_of(batch));
    received_.insert_or_assign({batch.entry.id.index, batch.entry.id.term}, batch);
  }
  raft::raft_step(raft_.get(),
                  {Kind{message.kind()}, from, message.to(), message.term(), message.index(), message.log_term(),
                   message.commit(), message.commit_term(), message.reject_hint(), message.context(), message.reject()},
                  span_of(entries));
}

bool Consensus::is_sound(const peer::Raft& message, const std::vector<storage::Batch>& batches) const {
  const Kind kind{message.kind()};
  const std::uint64_t last = status().last;
  if (kind > Kind::timeout_now || message.to() != file_.get().id() || message.term() == 0 ||
      std::max(message.term(), message.index()) > kLargestNumber)
    return false;
  if (kind == Kind::heartbeat && message.commit() > last) return false;
  if (kind == Kind::append_response && message.index() > last) return false;
  if (kind != Kind::append) return batches.empty();

  storage::EntryId previous{message.index(), message.log_term()};
  if (previous.term == 0 || previous.term > message.term()) return false;
  for (const storage::Batch& batch : batches) {
    const storage::EntryId id = batch.entry.id;
    if (id.index != previous.index + 1 || id.term < previous.term || id.term > message.term()) return false;
    if (batch.format != storage::kFormatVersion || batch.entry.commit >= id.index) return false;
    if (end_of(previous).value_or(batch.position) != batch.position) return false;
    previous = id;
  }
  return true;
}

std::optional<storage::Position> Consensus::end_of(storage::EntryId id) const {
  if (const auto found = received_.find({id.index, id.term}); found != received_.end()) return found->second.end();
  const storage::LogTail& tail = log_.tail();
  if (id == tail.start().last) return tail.start().position;
  const storage::Batch* own = tail.at(id.index);
  return own != nullptr && own->entry.id == id ? std::optional(own->end()) : std::nullopt;
}

void Consensus::tick() {
  // The only voter would win at once, which the library allows only with all entries synced.
  if (const auto now = status(); now.is_alone && now.leader == 0 && !unsynced_.empty()) return;
  if (ticks_until_draw_-- == 0) {
    timeout_ticks_ = timing_.election_ticks + host_.random() % (timing_.election_ticks * 3 / 5);
    ticks_until_draw_ = 2 * timing_.election_ticks;
  }
  raft::raft_tick(raft_.get(), timeout_ticks_);
}

void Consensus::suspect_leader(std::size_t rank) {
  raft::raft_expire_leader(raft_.get());
  ticks_until_draw_ = std::min(2 + 2 * rank, timing_.election_ticks - 1);
  timeout_ticks_ = timing_.election_ticks + ticks_until_draw_;
}

bool Consensus::propose(raft::Change change, std::uint64_t member) {
  if (!raft::raft_propose(raft_.get(), {0, 0, member, change})) return false;
  advance();
  return true;
}

std::uint64_t Consensus::ask_quorum() {
  raft::raft_ask_quorum(raft_.get(), ++asked_round_);
  advance();
  return asked_round_;
}

void Consensus::advance() {
  do {
    for (; !unsynced_.empty() && file_.is_saved() && unsynced_.front().log_changes <= log_.changes_synced();
         unsynced_.pop_front()) {
      raft::raft_synced(raft_.get(), unsynced_.front().ready);
      std::ranges::move(unsynced_.front().messages, std::back_inserter(outbox_));
    }
  } while (take_ready());
  received_.clear();

  replica_.commit(status().commit);
  raft::raft_forget(raft_.get(), log_.tail().start().last.index);
  file_.save();
  replica_.write();
  if (!file_.is_saved()) return;
  for (auto& [to, frame] : std::exchange(outbox_, {})) send_(to, std::move(frame));
}

bool Consensus::take_ready() {
  Ready ready;
  const std::uint64_t number = raft::raft_ready(raft_.get(), ready.sink());
  if (number == 0) return false;
  if (const auto now = status(); now.term != file_.get().term() || now.vote != file_.get().vote()) {
    file_.change().set_term(now.term);
    file_.change().set_vote(now.vote);
  }
  confirmed_round_ = std::max(confirmed_round_, ready.round);
  for (const raft::Entry& entry : ready.entries) store(entry);

  Unsynced& unsynced = unsynced_.emplace_back(Unsynced{number, log_.changes(), {}});
  for (const auto& [message, entries, after_sync] : ready.messages) {
    // A heartbeat's answer promises nothing about the log, and a slow disk must not look like a dead node.
    auto& queue = after_sync && message.kind != Kind::heartbeat_response ? unsynced.messages : outbox_;
    if (auto frame = frame_of(message, entries)) queue.push_back({message.to, std::move(*frame)});
  }
  return true;
}

void Consensus::store(const raft::Entry& entry) {
  if (const auto found = received_.find({entry.index, entry.term}); found != received_.end())
    return replica_.add(found->second);
  // The commit index is stored with the entries, or a restart could go back to members that have long been replaced.
  replica_.seal({{entry.index, entry.term},
                 replica_.committed().last.index,
                 entry.member,
                 static_cast<std::uint32_t>(entry.change)});
}

std::optional<PeerFrame> Consensus::frame_of(const raft::Message& message, std::size_t entries) const {
  const storage::LogTail& tail = log_.tail();
  PeerFrame frame;
  // Only the leader of the message's term knows that its log still has the entries that the message meant.
  if (entries > 0 && (message.term != status().term || message.index < tail.start().last.index)) return std::nullopt;
  // While the leader is looking for the place where a follower's log matches, it repeats the append with each
  // heartbeat.
  if (entries > 1 && progress(message.to).next == message.index + 1) entries = 1;
  for (std::size_t count = 1; count <= entries; ++count) frame.batches.push_back(*tail.at(message.index + count));
  peer::Raft& out = *frame.head.mutable_raft();
  out.set_kind(static_cast<std::uint32_t>(message.kind));
  out.set_to(message.to);
  out.set_term(message.term);
  out.set_index(message.index);
  out.set_log_term(message.log_term);
  out.set_commit(message.commit);
  out.set_commit_term(message.commit_term);
  out.set_reject_hint(message.reject_hint);
  out.set_context(message.context);
  out.set_reject(message.reject);
  out.set_is_behind(message.kind == Kind::heartbeat && progress(message.to).next <= tail.start().last.index);
  return frame;
}

}  // namespace halfmq::broker
