#pragma once

#include "http/client.hpp"
#include "http/server.hpp"

namespace space::http {

bool wants_websocket(const Headers& headers);

// A WebSocket connection, for a server or a client. One task may read while any number of others
// send. Cancelling a call ends the connection.
class WebSocket {
 public:
  enum class Kind : uint8_t { text, binary };
  struct Message {
    Kind kind;
    std::string_view data;  // Valid until the next read.
  };

  static constexpr size_t kMaxMessageBytes = 4 * kMiB;

  // Accepts an upgrade request. `protocol` is the subprotocol to confirm, or "" for none.
  static Task<std::unique_ptr<WebSocket>> accept(Exchange& exchange, std::string protocol);
  static Task<std::unique_ptr<WebSocket>> open(Client& client, std::string target, Headers headers);

  WebSocket(const Executor& executor, Stream& stream);
  WebSocket(const WebSocket&) = delete;
  WebSocket& operator=(const WebSocket&) = delete;
  // If a server's WebSocket is still open, as at shutdown, this sends close status 1012 (service
  // restart), which tells the client to reconnect.
  ~WebSocket();

  // Returns the next message, or nullopt once the connection has ended for any reason.
  Task<std::optional<Message>> read();
  // Throws Code::unavailable if the peer has gone, and Code::deadline if the peer does not read the
  // message within the write timeout.
  Task<> send(std::string_view data, Kind kind = Kind::text);
  // Raises the write timeout to kPatientTimeout. A client's WebSocket starts with that timeout.
  void extend_timeouts();
  Task<> ping();
  Task<> close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace space::http
