#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "broker/access/caller.hpp"

namespace halfmq::broker {

// One connection without its socket: bytes go in, and bytes come out.
//
// It must be owned by a shared_ptr, and must not outlive the engine. Call disconnected() before destroying it, unless
// the engine is about to be destroyed too.
class Protocol {
 public:
  // Asks the owner to call poll() soon. The callback must not call poll() itself.
  using Changed = std::function<void()>;

  // While others wait for memory, a client has this long for each mebibyte that it reads or sends.
  static constexpr Duration kHoardingTime = std::chrono::seconds(5);

  virtual ~Protocol() = default;

  [[nodiscard]] virtual bool wants_input() const = 0;
  [[nodiscard]] virtual std::span<char> input_space() = 0;
  virtual void received(std::size_t bytes) = 0;

  // Serves what requests it can. Call it after received() and sent(), and when asked. The engine must advance
  // afterwards.
  virtual void poll() = 0;

  [[nodiscard]] virtual bool has_output() const = 0;
  // The next bytes to write. They stay valid until sent() reports them written.
  [[nodiscard]] virtual std::vector<std::string_view> next_output() = 0;
  virtual void sent(std::size_t bytes) = 0;
  // Whether the session holds memory that others wait for, while its client has stopped reading or sending.
  [[nodiscard]] virtual bool is_hoarding() const { return false; }

  // Stops serving requests. The client still gets the replies that it is owed.
  virtual void drain(const std::string& reason) = 0;
  // True once the session has ended and has no output left. The owner then closes the connection.
  [[nodiscard]] virtual bool finished() const = 0;
  // Why the session ended. Empty if that is not worth logging.
  [[nodiscard]] virtual std::string complaint() const = 0;

  virtual void disconnected() = 0;
  // How long the client may send nothing before its connection is closed.
  [[nodiscard]] virtual std::chrono::seconds silence_limit() const = 0;
  // Whether a client that reaches that limit is worth a line in the log.
  [[nodiscard]] virtual bool minds_silence() const { return true; }
  // A client that has not signed in this long after connecting is sent away.
  [[nodiscard]] virtual std::chrono::seconds sign_in_limit() const { return std::chrono::seconds(10); }
  [[nodiscard]] virtual bool has_signed_in() const = 0;
  [[nodiscard]] virtual const Caller& caller() const = 0;
};

}  // namespace halfmq::broker
