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

// A peer on another host: HTTP over mutual TLS, on connections that are kept for the next call.
class Remote final : public Peer {
 public:
  // A connection that has left HTTP behind, and what the other side said as it did.
  struct Tunnel {
    Stream stream;
    json::value greeting;
    SharedGuard registration;  // While this is held, `cut` reaches the stream.
  };

  // Each of `addresses` is "HOST:PORT", and any that answers will do if it proves to be `name`.
  // With no `tls`, nothing is proved or hidden.
  Remote(std::vector<std::string> addresses, std::string name,
         std::shared_ptr<const http::PrivateTls> tls)
      : addresses_(std::move(addresses)), name_(std::move(name)), tls_(std::move(tls)) {}

  Task<json::value> call(Message message) override;
  Task<Tunnel> open_tunnel(Message message);

  // Goes with each call, and lets the other side refuse a leader who has been replaced.
  void set_term(int64_t term) { term_ = term; }
  void prefer_another();
  // Ends every call and tunnel.
  void cut();
  // From which we last reached it.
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
