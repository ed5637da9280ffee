#pragma once

#include "http/client.hpp"
#include "http/server.hpp"

namespace space::http {

bool wants_websocket(const Headers& headers);

// One task may read while any others send. Cancelling a call ends the connection.
class WebSocket {
 public:
  enum class Kind : uint8_t { text, binary };
  struct Message {
    Kind kind;
    std::string_view data;  // Valid until the next read.
  };

  static constexpr size_t kMaxMessageBytes = 4 * kMiB;

  // `protocol` is the client's subprotocol to agree to, if any.
  static Task<std::unique_ptr<WebSocket>> accept(Exchange& exchange, std::string protocol);
  static Task<std::unique_ptr<WebSocket>> open(Client& client, std::string target, Headers headers);

  WebSocket(const Executor& executor, Stream& stream);
  WebSocket(const WebSocket&) = delete;
  WebSocket& operator=(const WebSocket&) = delete;
  // One that is dropped while open, as at a server's exit, tells its peer to come back (1012).
  ~WebSocket();

  // Empty once the connection has ended, however it did.
  Task<std::optional<Message>> read();
  // Throws Code::unavailable if the peer has gone, and Code::deadline past the stall limit.
  Task<> send(std::string_view data, Kind kind = Kind::text);
  // Raises that limit to kPatientLimit, which a client's has from the start.
  void extend_timeouts();
  Task<> ping();
  Task<> close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace space::http
