#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "base/guard.hpp"
#include "http/client.hpp"
#include "http/tls.hpp"
#include "rpc/peer.hpp"

namespace space::rpc {

// A peer on another host, called with HTTP over mutual TLS. Connections are pooled.
class Remote final : public Peer {
 public:
  // A connection that has been upgraded from HTTP to a raw byte stream. `greeting` is the JSON that
  // the server sent with the upgrade.
  struct Tunnel {
    Stream stream;
    json::value greeting;
    SharedGuard registration;  // While this is held, `cut` also shuts down `stream`.
  };

  // Each of `addresses` is "HOST:PORT". Any of them may be used if its certificate is for `name`.
  // If `tls` is null, connections are neither authenticated nor encrypted.
  Remote(std::vector<std::string> addresses, std::string name,
         std::shared_ptr<const http::PrivateTls> tls)
      : addresses_(std::move(addresses)), name_(std::move(name)), tls_(std::move(tls)) {}

  Task<json::value> call(Message message) override;
  Task<Tunnel> open_tunnel(Message message);

  // Sets the leader's election term. It is sent with every call, so that the peer can reject a
  // leader that has been replaced.
  void set_term(int64_t term) { term_ = term; }
  // Closes the idle connections, and makes the next call try the next address first.
  void try_next_address();
  // Shuts down the connection of every call and tunnel in progress.
  void cut();
  // Returns the local IP address of the most recently opened connection.
  const std::string& local_ip() const { return local_ip_; }

 private:
  struct Idle {
    std::unique_ptr<http::Client> client;
    Time since;
  };
  struct Answer {
    std::unique_ptr<http::Client> client;
    http::Response response;
  };

  Task<std::unique_ptr<http::Client>> connection();
  Task<std::unique_ptr<http::Client>> dial(std::string address);
  Task<Answer> send(const Message& message);
  Task<Answer> exchange(const Message& message);
  SharedGuard register_socket(int socket);

  std::vector<std::string> addresses_;
  std::string name_;
  std::shared_ptr<const http::PrivateTls> tls_;
  size_t current_ = 0;
  std::optional<int64_t> term_;
  std::string local_ip_;
  std::vector<Idle> idle_;
  std::shared_ptr<std::multiset<int>> sockets_ = std::make_shared<std::multiset<int>>();
};

}  // namespace space::rpc
