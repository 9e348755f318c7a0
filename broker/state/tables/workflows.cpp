#include "broker/state/tables/workflows.hpp"

#include "broker/state/base/refusal.hpp"
#include "proto/checkpoint.pb.h"
#include "proto/framing.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kMaxCommittedByHand = 100'000;

}  // namespace

void apply_change(const record::WorkflowChanged& change, wire::Workflow& workflow) {
  if (change.has_standing()) *workflow.mutable_standing() = change.standing();
  if (change.has_paused()) workflow.set_paused(change.paused());
  if (change.has_added()) *workflow.add_steps() = change.added();
  for (const auto& changed : change.steps()) {
    if (std::cmp_greater_equal(changed.index(), workflow.steps_size()))
      throw std::out_of_range("a record names a step that does not exist");
    auto& step = *workflow.mutable_steps(static_cast<int>(changed.index()));
    *step.mutable_progress() = changed.progress();
    if (changed.has_result()) step.set_result(changed.result());
    if (changed.has_database()) step.set_database(changed.database());
  }
}

const OpenWorkflow* Workflows::find(Serial serial) const {
  const auto found = open_.find(serial);
  return found == open_.end() ? nullptr : &found->second;
}

const OpenWorkflow* Workflows::find(std::string_view id) const {
  const auto* found = by_id_.find(id);
  return found != nullptr ? *found : nullptr;
}

std::optional<wire::Workflow> Workflows::finished(const std::string& id, storage::Position log_start) const {
  const auto [row, loading] = finished_.find(id);
  if (loading) throw NotLoaded();
  if (row == nullptr || row->position < log_start) return std::nullopt;
  wire::Workflow workflow;
  if (!workflow.ParseFromString(row->bytes)) throw storage::IndexDamaged("a row of the index is not a workflow");
  return workflow;
}

bool Workflows::is_loading(const std::string& id) const {
  return id.size() <= wire::kMaxNameBytes && find(id) == nullptr && finished_.find(id).loading;
}

bool Workflows::was_committed_by_hand(Serial serial) const {
  return std::ranges::find(committed_by_hand_, serial) != committed_by_hand_.end();
}

std::uint64_t Workflows::finished_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& cohort : cohorts_) bytes += cohort.bytes();
  return bytes;
}

void Workflows::insert(wire::Workflow workflow, storage::Position position) {
  const Serial serial{workflow.serial()};
  const std::uint64_t bytes = weight_of(workflow.ByteSizeLong());
  const auto& open =
      open_.emplace_hint(open_.end(), serial, OpenWorkflow{std::move(workflow), position, bytes})->second;
  by_id_[open.workflow.id()] = &open;
  open_bytes_ += bytes;
}

bool Workflows::erase(Serial serial) {
  const auto found = open_.find(serial);
  if (found == open_.end()) return false;
  open_bytes_ -= found->second.bytes;
  by_id_.erase(found->second.workflow.id());
  open_.erase(found);
  return true;
}

void Workflows::state(const record::WorkflowStated& stated, storage::Position position, std::string_view encoded) {
  const Serial serial{stated.serial()};
  wire::Workflow workflow;
  wire::decode(encoded, workflow);
  const bool was_open = erase(serial);
  if (!stated.has_cohort()) {
    was_open ? unsaved_.changed(serial) : unsaved_.created(serial);
    finished_.release(workflow.id());
    return insert(std::move(workflow), position);
  }
  if (was_open) unsaved_.erased(serial);
  finished_.put(workflow.id(), {position, std::string(encoded)});
  if (stated.is_copy()) return;
  cohorts_.back().set_bytes(cohorts_.back().bytes() + weight_of(encoded.size()));
  note_if_committed_by_hand(workflow);
}

// The branch's database may come back later, and must then not mistake its prepared branch for an orphan.
void Workflows::note_if_committed_by_hand(const wire::Workflow& workflow) {
  if (workflow.mode() != wire::Workflow::TWO_PHASE || workflow.standing().state() != wire::Workflow::COMMITTED) return;
  if (std::ranges::none_of(workflow.steps(), [](const auto& step) { return step.progress().by_hand(); })) return;
  committed_by_hand_.push_back(Serial{workflow.serial()});
  if (committed_by_hand_.size() > kMaxCommittedByHand) committed_by_hand_.pop_front();
}

void Workflows::change(const record::WorkflowChanged& changed) {
  const auto found = open_.find(Serial{changed.serial()});
  // The workflow's first record was in a deleted segment. A later record holds the whole workflow.
  if (found == open_.end()) return;
  OpenWorkflow& open = found->second;
  apply_change(changed, open.workflow);
  open_bytes_ -= open.bytes;
  open_bytes_ += open.bytes = weight_of(open.workflow.ByteSizeLong());
  unsaved_.changed(found->first);
}

void Workflows::close_cohort(const record::CohortClosed& closed, Duration uptime) {
  cohorts_.back().set_closed_ms(to_millis(uptime));
  const std::uint64_t next = cohorts_.back().number() + 1;
  cohorts_.emplace_back().set_number(next);
  while (cohorts_.size() > 1 && cohorts_.front().number() < closed.expired_below()) cohorts_.pop_front();
}

void Workflows::add_to_snapshot(record::Snapshot& snapshot) const {
  snapshot.mutable_cohorts()->Assign(cohorts_.begin(), cohorts_.end());
  for (const Serial serial : committed_by_hand_) snapshot.add_committed_by_hand(raw(serial));
}

void Workflows::restore(const record::Snapshot& snapshot) {
  if (!snapshot.cohorts().empty()) cohorts_.assign(snapshot.cohorts().begin(), snapshot.cohorts().end());
  committed_by_hand_.clear();
  for (const std::uint64_t serial : snapshot.committed_by_hand()) committed_by_hand_.push_back(Serial{serial});
}

void Workflows::save(storage::RowChanges& changes) {
  unsaved_.take([&](Serial serial) {
    auto& change = changes.emplace_back();
    change.key = storage::row_key(kOpenWorkflowRows, {raw(serial)});
    const OpenWorkflow* open = find(serial);
    if (open == nullptr) return;
    checkpoint::OpenWorkflow row;
    *row.mutable_workflow() = open->workflow;
    row.set_position(raw(open->position));
    change.value = row.SerializeAsString();
  });
}

void Workflows::load(storage::Index& index) {
  scan_rows<checkpoint::OpenWorkflow>(
      index, kOpenWorkflowRows, [&](const auto& row) { insert(row.workflow(), storage::Position{row.position()}); });
}

}  // namespace halfmq::broker
