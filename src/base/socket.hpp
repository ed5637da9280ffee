#pragma once

#include <sys/socket.h>

#include <string>

#include "base/files.hpp"
#include "base/stream.hpp"

namespace space {

// A numeric IP address and port, or the path of a Unix socket.
class Address {
 public:
  // Accepts the forms "127.0.0.1:8080", "[::1]:8080" and "localhost:8080".
  static Address parse(std::string_view text);
  static Address of_ip(const std::string& ip, uint16_t port);
  static Address of_path(const fs::path& path);
  static Address of_socket(int fd);
  static Address of_peer(int fd);
  static Address of_raw(const sockaddr* address, socklen_t size);

  int family() const { return storage_.ss_family; }
  const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  std::string ip() const;
  uint16_t port() const;
  std::string str() const;

 private:
  sockaddr* writable() { return reinterpret_cast<sockaddr*>(&storage_); }

  sockaddr_storage storage_{};
  socklen_t size_ = sizeof(storage_);
};

// Creates a stream socket. It stays in the network namespace that the calling thread is in now.
Fd make_socket(int family);
Task<> connect(Stream& socket, Address address);
Task<Stream> connect(Address address);

// Sets an option that only helps, such as TCP_NODELAY. A socket that lacks it is no error.
void set_socket_flag(int socket, int level, int option, bool is_on = true);
// Sets whether closing the socket sends a TCP reset and drops unsent data, or closes gracefully.
void set_reset_on_close(int socket, bool reset);
// Returns whether a connection has no input, end of file or error pending. One that waits for its
// next request must be quiet.
bool is_quiet(int socket);
// Enables TCP keepalive. The kernel starts probing after `idle` without traffic, and drops the
// connection after `count` unanswered probes.
void set_tcp_keepalive(int socket, Duration idle, Duration interval, std::optional<int> count = {});

// Sends a descriptor over a Unix socket, attached to `bytes`, which must not be empty. This does
// not wait, so it throws if the socket's buffer is full.
void send_descriptor(int socket, std::string bytes, int descriptor);
// Returns the descriptor from a message that has already arrived, and discards the message's bytes.
Fd receive_descriptor(int socket);

// A listening socket on the event loop.
class Listener {
 public:
  Listener(Fd socket, const Address& address);
  explicit Listener(const Address& address) : Listener(make_socket(address.family()), address) {}

  explicit Listener(Fd listening) : socket_(std::move(listening)) {}

  Task<Stream> accept();
  Address address() const { return Address::of_socket(socket_.fd()); }
  int fd() const { return socket_.fd(); }

 private:
  Stream socket_;
};

// Accepts connections until cancelled, and serves each in its own task. At most `limit` are served
// at once, and the rest wait in the kernel's backlog.
Task<> serve_connections(Listener& listener, size_t limit, std::function<Task<>(Stream)> serve);

// Brings up an interface in this thread's network namespace, and assigns `ip` unless it is empty.
void configure_interface(const std::string& name, const std::string& ip = {}, int prefix_bits = 0);
void add_default_route(const std::string& gateway_ip);

}  // namespace space
