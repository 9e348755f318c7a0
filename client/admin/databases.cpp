#include "client/connection/channel.hpp"
#include "client/connection/convert.hpp"
#include "halfmq/admin.hpp"

namespace halfmq {
namespace {

DatabaseInfo::Standing standing_of(wire::GenerationVerdict::Standing standing) {
  if (standing == wire::GenerationVerdict::BEHIND) return DatabaseInfo::Standing::behind;
  if (standing == wire::GenerationVerdict::BROKER_BEHIND) return DatabaseInfo::Standing::ahead;
  return DatabaseInfo::Standing::original;
}

}  // namespace

Result<std::vector<DatabaseInfo>> Admin::databases() {
  std::vector<DatabaseInfo> all;
  wire::Request request;
  while (true) {
    request.mutable_list_databases()->set_name(all.empty() ? "" : all.back().identity);
    const auto response = channel_->call(request, {.kind = client::CallKind::query});
    if (!response) return response.error();
    if (response->databases().items().empty()) return all;
    for (const auto& item : response->databases().items()) {
      all.push_back({item.identity(),
                     item.place(),
                     standing_of(item.standing()),
                     client::timestamp_if_set(item.as_of()),
                     item.ticket(),
                     {item.groups().begin(), item.groups().end()},
                     {item.services().begin(), item.services().end()}});
    }
  }
}

Status Admin::adopt_database(const std::string& ticket) {
  wire::Request request;
  request.mutable_adopt_database()->set_name(ticket);
  return Status(channel_->call(request, {.kind = client::CallKind::once}));
}

Status Admin::unbind(const std::string& name) {
  wire::Request request;
  request.mutable_unbind()->set_name(name);
  return Status(channel_->call(request, {.kind = client::CallKind::once}));
}

Result<LossReport> Admin::losses() {
  LossReport report;
  wire::Request request;
  while (true) {
    request.set_list_losses(report.losses.size());
    const auto response = channel_->call(request, {.kind = client::CallKind::query});
    if (!response) return response.error();
    const wire::Losses& page = response->losses();
    report.is_held = page.is_held();
    report.as_of = client::timestamp_if_set(page.as_of());
    report.has_more = page.has_more();
    report.unheard.insert(report.unheard.end(), page.unheard().begin(), page.unheard().end());
    if (page.items().empty()) return report;
    for (const auto& loss : page.items()) {
      const auto kind = wire::Losses::Loss::Kind_IsValid(loss.kind()) ? loss.kind() : wire::Losses::Loss::TRANSACTION;
      report.losses.push_back({static_cast<LossReport::Loss::Kind>(kind), loss.id(), loss.database(), loss.detail()});
    }
  }
}

Result<std::uint64_t> Admin::resume_broker() {
  wire::Request request;
  request.mutable_resume();
  const auto response = channel_->call(request, {.kind = client::CallKind::once});
  if (!response) return response.error();
  return response->handled().done();
}

}  // namespace halfmq
