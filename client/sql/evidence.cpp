#include "client/sql/evidence.hpp"

#include "client/connection/convert.hpp"
#include "client/sql/statements.hpp"

namespace halfmq::client {
namespace {

wire::Workflow::StepState step_state_of(const std::string& state) {
  if (state == sql::kDone) return wire::Workflow::DONE;
  if (state == sql::kConfirmed) return wire::Workflow::CONFIRMED;
  return state == sql::kRefused ? wire::Workflow::REFUSED : wire::Workflow::UNDONE;
}

// The row's key is "service/name/key/mode", and only its third part can hold a slash.
void describe_step(const std::string& key, wire::Evidence::Step& step) {
  const std::size_t name = key.find('/') + 1;
  const std::size_t rest = key.find('/', name) + 1;
  step.set_service(key.substr(0, name - 1));
  step.set_name(key.substr(name, rest - 1 - name));
  step.set_key(key.substr(rest, key.rfind('/') - rest));
}

}  // namespace

void gather_evidence(Database& database, std::uint64_t broker, const wire::Inquiry& inquiry,
                     const std::function<void(wire::Evidence)>& send) {
  const auto select = [&](const SqlStatement& page) {
    return database.acquire(Database::Purpose::background)->run(page);
  };
  send({});  // The broker hears of the database's retention even if no row is left.
  for (std::string after;;) {
    const SqlResult page = select(sql::committed_markers(static_cast<std::int64_t>(broker), inquiry.since(), after));
    if (page.rows.empty()) break;
    wire::Evidence evidence;
    for (std::size_t row = 0; row < page.rows.size(); ++row) {
      after = page.text(row);
      if (const auto id = TransactionId::parse(after)) to_wire(*id, *evidence.add_committed());
    }
    send(std::move(evidence));
  }
  for (sql::StepKey after;;) {
    const SqlResult page = select(
        sql::steps_since(static_cast<std::int64_t>(broker), static_cast<std::int64_t>(inquiry.first_serial()), after));
    if (page.rows.empty()) break;
    wire::Evidence evidence;
    for (std::size_t row = 0; row < page.rows.size(); ++row) {
      after = {page.text(row, 0), page.text(row, 1)};
      wire::Evidence::Step& step = *evidence.add_steps();
      step.set_workflow(after.workflow);
      describe_step(after.step, step);
      step.set_state(step_state_of(page.text(row, 2)));
      step.set_serial(static_cast<std::uint64_t>(page.number(row, 3)));
    }
    send(std::move(evidence));
  }
}

}  // namespace halfmq::client
