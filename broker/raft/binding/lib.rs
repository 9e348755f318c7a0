//! The C interface to raft-rs. It passes plain fields, and holds no payload, no I/O and no rule.
//! binding.hpp declares the same types and functions, and says what they mean.

use raft::prelude::{self as pb, ConfChangeType, EntryType, MessageType};
use raft::{GetEntriesContext, RaftState, RawNode, StateRole, StorageError};
use std::collections::VecDeque;
use std::ffi::c_void;

const ADD_LEARNER: u64 = 1;
const PROMOTE: u64 = 2;
const TRANSFER: u64 = u64::MAX;
const MAX_ENTRIES_PER_APPEND: u64 = 1024;

/// Stands for C++'s `const T*` and a count.
#[repr(C)]
pub struct Span<T> {
    data: *const T,
    size: usize,
}

impl<T> Span<T> {
    fn get(&self) -> &[T] {
        if self.size == 0 {
            return &[];
        }
        // SAFETY: the caller keeps that many items alive during the call.
        unsafe { std::slice::from_raw_parts(self.data, self.size) }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Entry {
    index: u64,
    term: u64,
    member: u64,
    change: u64,
}

fn number_at(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..at + 8).map_or(0, |it| u64::from_le_bytes(it.try_into().unwrap()))
}

impl From<&pb::Entry> for Entry {
    fn from(it: &pb::Entry) -> Self {
        Entry { index: it.index, term: it.term, member: number_at(&it.context, 0), change: number_at(&it.context, 8) }
    }
}

impl From<&Entry> for pb::Entry {
    fn from(it: &Entry) -> Self {
        let mut entry = pb::Entry { index: it.index, term: it.term, ..Default::default() };
        if it.change != 0 {
            entry.entry_type = EntryType::EntryConfChange;
            entry.context = [it.member.to_le_bytes(), it.change.to_le_bytes()].concat().into();
        }
        entry
    }
}

#[repr(C)]
pub struct Message {
    kind: u64,
    from: u64,
    to: u64,
    term: u64,
    index: u64,
    log_term: u64,
    commit: u64,
    commit_term: u64,
    reject_hint: u64,
    context: u64,
    reject: bool,
}

/// The kinds that cross the network, by their numbers in binding.hpp.
const KINDS: [MessageType; 9] = [
    MessageType::MsgAppend,
    MessageType::MsgAppendResponse,
    MessageType::MsgHeartbeat,
    MessageType::MsgHeartbeatResponse,
    MessageType::MsgRequestPreVote,
    MessageType::MsgRequestPreVoteResponse,
    MessageType::MsgRequestVote,
    MessageType::MsgRequestVoteResponse,
    MessageType::MsgTimeoutNow,
];

/// The log without its payloads. The first entry is the last one that has left memory.
pub struct Log {
    initial: RaftState,
    entries: VecDeque<Entry>,
}

impl raft::Storage for Log {
    fn initial_state(&self) -> raft::Result<RaftState> {
        Ok(self.initial.clone())
    }
    fn entries(
        &self,
        low: u64,
        high: u64,
        _: impl Into<Option<u64>>,
        context: GetEntriesContext,
    ) -> raft::Result<Vec<pb::Entry>> {
        let high = if context.can_async() { high.min(low + MAX_ENTRIES_PER_APPEND) } else { high };
        let at = |index| (index - self.entries[0].index) as usize;
        Ok(self.entries.range(at(low)..at(high)).map(Into::into).collect())
    }
    fn term(&self, index: u64) -> raft::Result<u64> {
        let at = index.checked_sub(self.entries[0].index).ok_or(StorageError::Compacted)?;
        Ok(self.entries.get(at as usize).ok_or(StorageError::Unavailable)?.term)
    }
    fn first_index(&self) -> raft::Result<u64> {
        Ok(self.entries[0].index + 1)
    }
    fn last_index(&self) -> raft::Result<u64> {
        Ok(self.entries[self.entries.len() - 1].index)
    }
    /// A follower that needs older entries fetches them from the leader's disk.
    fn snapshot(&self, _: u64, _: u64) -> raft::Result<pb::Snapshot> {
        Err(StorageError::SnapshotTemporarilyUnavailable.into())
    }
}

type Node = RawNode<Log>;

#[repr(C)]
pub struct Setup {
    id: u64,
    term: u64,
    vote: u64,
    election_ticks: usize,
    heartbeat_ticks: usize,
    voters: Span<u64>,
    learners: Span<u64>,
    entries: Span<Entry>,
}

#[no_mangle]
pub extern "C" fn raft_new(setup: &Setup) -> Box<Node> {
    let entries: VecDeque<Entry> = setup.entries.get().iter().copied().collect();
    let config = raft::Config {
        id: setup.id,
        election_tick: setup.election_ticks,
        heartbeat_tick: setup.heartbeat_ticks,
        applied: entries[0].index,
        max_size_per_msg: raft::NO_LIMIT,
        check_quorum: true,
        pre_vote: true,
        skip_bcast_commit: true,
        ..Default::default()
    };
    let initial = RaftState::new(
        pb::HardState { term: setup.term, vote: setup.vote, commit: config.applied, ..Default::default() },
        (setup.voters.get().to_vec(), setup.learners.get().to_vec()).into(),
    );
    Box::new(RawNode::new(&config, Log { initial, entries }, &slog::Logger::root(slog::Discard, slog::o!())).unwrap())
}

#[no_mangle]
pub extern "C" fn raft_free(_: Box<Node>) {}

#[no_mangle]
pub extern "C" fn raft_tick(node: &mut Node, timeout_ticks: usize) {
    node.raft.set_randomized_election_timeout(timeout_ticks);
    node.tick();
}

#[no_mangle]
pub extern "C" fn raft_step(node: &mut Node, it: &Message, entries: Span<Entry>) {
    let context = match it.context {
        0 => Vec::new(),
        TRANSFER => raft::CAMPAIGN_TRANSFER.to_vec(),
        round => round.to_le_bytes().to_vec(),
    };
    let _ = node.step(pb::Message {
        msg_type: KINDS[it.kind as usize],
        from: it.from,
        to: it.to,
        term: it.term,
        index: it.index,
        log_term: it.log_term,
        commit: it.commit,
        commit_term: it.commit_term,
        reject_hint: it.reject_hint,
        context: context.into(),
        reject: it.reject,
        entries: entries.get().iter().map(Into::into).collect(),
        ..Default::default()
    });
}

#[no_mangle]
pub extern "C" fn raft_propose(node: &mut Node, entry: &Entry) -> bool {
    let entries = vec![entry.into()].into();
    let proposal = pb::Message { msg_type: MessageType::MsgPropose, from: node.raft.id, entries, ..Default::default() };
    node.raft.state == StateRole::Leader && node.raft.step(proposal).is_ok()
}

#[repr(C)]
pub struct Sink {
    context: *mut c_void,
    store: extern "C" fn(*mut c_void, &Entry),
    send: extern "C" fn(*mut c_void, &Message, usize, bool),
    confirm: extern "C" fn(*mut c_void, u64),
}

#[no_mangle]
pub extern "C" fn raft_ready(node: &mut Node, sink: &Sink) -> u64 {
    if !node.has_ready() {
        return 0;
    }
    let ready = node.ready();
    for entry in ready.entries().iter().map(Entry::from) {
        let log = &mut node.mut_store().entries;
        log.truncate((entry.index - log[0].index) as usize);
        log.push_back(entry);
        (sink.store)(sink.context, &entry);
    }
    for (messages, after_sync) in [(ready.messages(), false), (ready.persisted_messages(), true)] {
        for it in messages {
            let Some(kind) = KINDS.iter().position(|kind| *kind == it.msg_type) else { continue };
            let message = Message {
                kind: kind as u64,
                from: it.from,
                to: it.to,
                term: it.term,
                index: it.index,
                log_term: it.log_term,
                commit: it.commit,
                commit_term: it.commit_term,
                reject_hint: it.reject_hint,
                context: if it.context == raft::CAMPAIGN_TRANSFER { TRANSFER } else { number_at(&it.context, 0) },
                reject: it.reject,
            };
            (sink.send)(sink.context, &message, it.entries.len(), after_sync);
        }
    }
    for read in ready.read_states() {
        (sink.confirm)(sink.context, number_at(&read.request_ctx, 0));
    }
    let committed = ready.committed_entries().iter().map(Entry::from);
    let changes: Vec<Entry> = committed.filter(|entry| entry.change != 0).collect();
    let number = ready.number();
    node.advance_append_async(ready);
    for Entry { member, change, .. } in changes {
        let change_type = match change {
            ADD_LEARNER => ConfChangeType::AddLearnerNode,
            PROMOTE => ConfChangeType::AddNode,
            _ => ConfChangeType::RemoveNode,
        };
        let _ = node.apply_conf_change(&pb::ConfChange { change_type, node_id: member, ..Default::default() });
    }
    node.advance_apply();
    number
}

#[no_mangle]
pub extern "C" fn raft_synced(node: &mut Node, ready: u64) {
    node.on_persist_ready(ready);
}

#[no_mangle]
pub extern "C" fn raft_forget(node: &mut Node, index: u64) {
    let index = index.min(node.raft.raft_log.applied);
    let log = &mut node.mut_store().entries;
    log.drain(..index.saturating_sub(log[0].index) as usize);
}

#[repr(C)]
pub struct Status {
    term: u64,
    vote: u64,
    leader: u64,
    commit: u64,
    last: u64,
    is_voter: bool,
    is_alone: bool,
    is_transferring: bool,
    is_changing_members: bool,
}

#[no_mangle]
pub extern "C" fn raft_status(node: &Node) -> Status {
    let raft = &node.raft;
    Status {
        term: raft.term,
        vote: raft.vote,
        leader: raft.leader_id,
        commit: raft.raft_log.committed,
        last: raft.raft_log.last_index(),
        is_voter: raft.promotable(),
        is_alone: raft.promotable() && raft.prs().is_singleton(),
        is_transferring: raft.lead_transferee.is_some(),
        is_changing_members: raft.has_pending_conf(),
    }
}

#[repr(C)]
#[derive(Default)]
pub struct Progress {
    matched: u64,
    next: u64,
}

#[no_mangle]
pub extern "C" fn raft_progress(node: &Node, id: u64) -> Progress {
    node.raft.prs().get(id).map_or_else(Progress::default, |it| Progress { matched: it.matched, next: it.next_idx })
}

#[no_mangle]
pub extern "C" fn raft_campaign(node: &mut Node) {
    let _ = node.campaign();
}

#[no_mangle]
pub extern "C" fn raft_transfer(node: &mut Node, to: u64) {
    node.transfer_leader(to);
}

#[no_mangle]
pub extern "C" fn raft_ask_quorum(node: &mut Node, round: u64) {
    node.read_index(round.to_le_bytes().to_vec());
}

#[no_mangle]
pub extern "C" fn raft_expire_leader(node: &mut Node) {
    node.raft.election_elapsed = node.raft.election_timeout();
}
