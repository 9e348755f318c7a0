#pragma once

#include <csignal>
#include <memory>
#include <string>

#include "halfmq/database.hpp"

// Kills the process just before or after a chosen statement of its first order, message or step, to show what follows.
// It also shows all that an adapter for another driver has to provide.
class DoomedDatabase final : public halfmq::Database {
 public:
  // Each is a part of a statement's text, or empty.
  struct Fate {
    std::string before;
    std::string after;
  };

  [[nodiscard]] static std::shared_ptr<halfmq::Database> around(const std::shared_ptr<halfmq::Database>& real,
                                                                const Fate& fate) {
    return fate.before.empty() && fate.after.empty() ? real : std::make_shared<DoomedDatabase>(real, fate);
  }

  DoomedDatabase(std::shared_ptr<halfmq::Database> real, Fate fate) : real_(std::move(real)), fate_(std::move(fate)) {}

  [[nodiscard]] halfmq::Dialect dialect() const override { return real_->dialect(); }

  [[nodiscard]] std::shared_ptr<halfmq::SqlConnection> acquire(Purpose purpose) override {
    return std::make_shared<Doomed>(real_->acquire(purpose), fate_);
  }

 private:
  class Doomed final : public halfmq::SqlConnection {
   public:
    Doomed(std::shared_ptr<halfmq::SqlConnection> real, Fate fate) : real_(std::move(real)), fate_(std::move(fate)) {}
    ~Doomed() override {
      if (discarded()) real_->discard();
    }

    halfmq::SqlResult run(const halfmq::SqlStatement& statement) override {
      // Only a transaction that runs the application's code marks itself committed, has a savepoint, or is named to be
      // prepared.
      for (const char* sign : {"'committed'", "SAVEPOINT", " 'halfmq-"})
        at_work_ = at_work_ || statement.text.find(sign) != std::string::npos;
      die_at(fate_.before, statement);
      auto result = real_->run(statement);
      die_at(fate_.after, statement);
      return result;
    }

    bool met_conflict() override { return real_->met_conflict(); }
    void guard(bool on) override { real_->guard(on); }

   private:
    void die_at(const std::string& text, const halfmq::SqlStatement& statement) const {
      if (at_work_ && !text.empty() && statement.text.find(text) != std::string::npos) std::raise(SIGKILL);
    }

    std::shared_ptr<halfmq::SqlConnection> real_;
    Fate fate_;
    bool at_work_ = false;
  };

  std::shared_ptr<halfmq::Database> real_;
  Fate fate_;
};
