#pragma once

#include <boost/asio/steady_timer.hpp>
#include <set>

#include "broker/protocols/http/router.hpp"
#include "broker/protocols/rocketmq/remoting/requests.hpp"
#include "broker/server/connection.hpp"
#include "broker/server/lobby.hpp"
#include "broker/server/server.hpp"

namespace halfmq::broker {

// The connections that this node serves itself. It keeps them in step with the engine's stage.
class Sessions {
 public:
  // `needs_advance` asks for the engine to be advanced soon.
  Sessions(boost::asio::io_context& loop, Engine& engine, const ServerOptions& options,
           std::function<void()> needs_advance);
  Sessions(const Sessions&) = delete;
  Sessions& operator=(const Sessions&) = delete;
  ~Sessions();

  void serve(Arrival arrival);
  [[nodiscard]] Caller caller_for(const peer::Client& client);

  // Call it before and after each advance of the engine.
  void follow_stage();
  // Cuts every connection, and drops the leader once their sessions are gone.
  void drop_leader();
  // Until then, the old leader's core points at sessions that are being destroyed, and must not advance.
  [[nodiscard]] bool is_dropping_leader() const { return !term_; }

  // Call it once the credentials have been replaced. Returns how many connections it sends away.
  std::size_t follow_reload();
  void note_failed_reload() { has_reload_failed_ = true; }

  void drain(const std::string& reason);
  void close();
  void close_hoarders();
  [[nodiscard]] std::size_t size() const { return connections_.size(); }

 private:
  struct Term;

  [[nodiscard]] std::shared_ptr<Protocol> open(const peer::Client& client, const Protocol::Changed& changed);
  [[nodiscard]] http::ServerFacts facts() const;
  void keep_history();

  boost::asio::io_context& loop_;
  Engine& engine_;
  const ServerOptions& options_;
  std::function<void()> needs_advance_;
  Guesses guesses_;
  bool has_reload_failed_ = false;
  http::Router router_;
  boost::asio::steady_timer history_timer_{loop_};
  std::unique_ptr<rocketmq::Gateway> gateway_;
  std::shared_ptr<Term> term_;
  std::set<std::shared_ptr<Connection>> connections_;
  std::vector<std::weak_ptr<Connection>> all_;  // Closed ones too, whose handlers may still be pending.
  Engine::Stage stage_ = Engine::Stage::following;
};

}  // namespace halfmq::broker
