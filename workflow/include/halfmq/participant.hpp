// Link halfmq::workflow.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "halfmq/connection.hpp"
#include "halfmq/result.hpp"
#include "halfmq/steps.hpp"

namespace halfmq {

struct ParticipantOptions {
  ConnectionOptions connection{};

  // The service's name. Any number of processes can serve one service, if they share its database.
  std::string service{};

  // How many threads run the broker's commands.
  std::uint32_t concurrency = 4;
  // Up to this many commands that are waiting share one database transaction, and so one sync. Each has a savepoint.
  std::uint32_t batch = 1;
  // If the process is frozen or cut off for this long, its commands go to another.
  std::chrono::milliseconds lease = std::chrono::seconds(30);

  TransactOptions transact{};
  Retention retention{};
};

// A service's part in a TCC transaction or a two-phase commit.
struct Branch {
  std::string workflow{};  // The id, from the initiator.
  std::string step{};
  std::string input{};  // Any bytes, up to 64 KiB.
  std::string key{};    // Needed only to use one step several times in a workflow.
};

// Runs a service's steps in its database, as the broker commands. Thread-safe.
class Participant {
 public:
  template <class Adapter, class For>
  static Result<Participant> serve(const ParticipantOptions& options, const std::shared_ptr<Adapter>& database,
                                   const Steps<For>& steps) {
    static_assert(std::is_base_of_v<For, Adapter>, "the steps are for another adapter");
    return start(options, database, steps.definitions());
  }

  Participant(Participant&& other) noexcept;
  Participant& operator=(Participant&& other) noexcept;
  ~Participant();

  // These join a workflow that has begun, run the step's action on this thread, and return its result. A repeated call
  // returns the same result, except that a repeated prepare_branch() fails until the first call has its result.
  //
  // The error rolled_back means that this action or another has refused, or that the workflow was rolled back for
  // another reason. After any other error, call again or roll the workflow back. A workflow can commit without a branch
  // that failed to join, so commit only once all calls have succeeded.
  Result<std::string> try_branch(const Branch& branch);
  Result<std::string> prepare_branch(const Branch& branch);

  // Lets the running commands finish, gives the rest back, and refuses new branches. Until it is destroyed, the
  // participant still answers checks and finishes orphaned prepared transactions. The destructor closes it too. Must
  // not be called from a step.
  Status close();
  // Like close(), but after `timeout` it ends the running commands' transactions, and fails with timed_out. The
  // destructor then does not wait for their functions either, so what they use must stay valid, or the process must
  // exit.
  Status close(std::chrono::milliseconds timeout);

  [[nodiscard]] ClientStatus status() const;

 private:
  class Service;

  static Result<Participant> start(ParticipantOptions options, std::shared_ptr<Database> database,
                                   const std::vector<StepDefinition>& steps);
  explicit Participant(std::unique_ptr<Service> service);

  std::shared_ptr<Service> service_;
};

}  // namespace halfmq
