// The steps that a service offers to workflows.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "halfmq/database.hpp"
#include "halfmq/outbox.hpp"
#include "halfmq/workflow_info.hpp"

namespace halfmq {

// What a step's function is told.
struct Step {
  std::string workflow;  // The workflow's id.
  std::string name;
  std::string key;  // The branch's key. In a saga, the step's number.
  std::string input;
  std::vector<std::string> earlier;  // In a saga, the results of the steps before this one.
  std::string result;                // In a compensation, Confirm or Cancel: what the action returned.
  std::uint32_t attempt = 1;
};

// An action throws this to refuse for good: its work is rolled back, and so is the workflow. Nothing is called to undo
// the action itself. Any other exception, and a Refuse from any other function, is a technical error.
class Refuse : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A step's functions, with their types erased.
struct StepDefinition {
  using Function = std::function<std::string(SqlConnection&, const Step&, Outbox&)>;

  WorkflowMode mode{};
  std::string name;
  Function action;
  Function confirm;
  Function undo;
  Function when_empty;
};

// The steps of one service, to pass to Participant::serve(). Every function is `f(connection, step)` or `f(connection,
// step, outbox)`, and runs inside a database transaction that also records that it has run. So it takes effect once. It
// may run again after a rollback, and on any thread; it must not commit or roll back. An action may return a
// std::string of up to 64 KiB.
//
// Name an adapter, as in Steps<PostgreSql>, to be given its own connections.
template <class Adapter = Database>
class Steps {
  template <bool IsAction>
  struct Function {
    Function() = default;

    template <class Callable>
    Function(Callable callable)  // NOLINT(google-explicit-constructor): it stands for any callable.
        : erased([callable = std::move(callable)](SqlConnection& sql, const Step& step, Outbox& outbox) -> std::string {
            using Connection = typename Adapter::Connection;
            const auto call = [&] {
              if constexpr (std::is_invocable_v<const Callable&, Connection&, const Step&>) {
                return callable(static_cast<Connection&>(sql), step);
              } else {
                return callable(static_cast<Connection&>(sql), step, outbox);
              }
            };
            if constexpr (std::is_void_v<decltype(call())>) {
              call();
              return "";
            } else {
              static_assert(IsAction, "only an action has a result: throw to have this retried");
              return call();
            }
          }) {}

    StepDefinition::Function erased;
  };

 public:
  using Action = Function<true>;
  using Reaction = Function<false>;

  // If a step is undone although its action never committed, `when_empty` is called in place of `compensation` or
  // `cancel`. It is optional, and is meant for an action with effects outside the database.
  struct SagaStep {
    Action action;
    Reaction compensation;
    Reaction when_empty{};
  };
  struct TccStep {
    Action action;  // The Try.
    Reaction confirm;
    Reaction cancel;
    Reaction when_empty{};
  };

  Steps& saga(std::string name, const SagaStep& step) {
    return add({WorkflowMode::saga,
                std::move(name),
                step.action.erased,
                {},
                step.compensation.erased,
                step.when_empty.erased});
  }

  Steps& tcc(std::string name, const TccStep& step) {
    return add({WorkflowMode::tcc, std::move(name), step.action.erased, step.confirm.erased, step.cancel.erased,
                step.when_empty.erased});
  }

  // The database itself commits or rolls back what `action` has done. The action cannot use the outbox.
  Steps& two_phase(std::string name, const Action& action) {
    return add({WorkflowMode::two_phase, std::move(name), action.erased, {}, {}, {}});
  }

  [[nodiscard]] const std::vector<StepDefinition>& definitions() const { return definitions_; }

 private:
  Steps& add(StepDefinition definition) {
    definitions_.push_back(std::move(definition));
    return *this;
  }

  std::vector<StepDefinition> definitions_;
};

// For a step that needs no compensation, Confirm or Cancel.
inline void nothing_to_do(SqlConnection& /*connection*/, const Step& /*step*/) {}

}  // namespace halfmq
