#pragma once

#include <sys/socket.h>

#include <string>

#include "base/files.hpp"
#include "base/stream.hpp"

namespace space {

// A numeric IP address and port, or the path of a Unix socket.
class Address {
 public:
  // "127.0.0.1:8080", "[::1]:8080" or "localhost:8080".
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

// A stream socket. It belongs for good to the network namespace of the thread that made it.
Fd make_socket(int family);
Task<> connect(Stream& socket, Address address);
Task<Stream> connect(Address address);

// Whether closing the socket resets the connection and drops what is unsent, or ends it cleanly.
void set_reset_on_close(int socket, bool reset);
// Has the kernel probe a peer that has been silent for `idle`, and give up after `count` probes.
void probe_when_silent(int socket, Duration idle, Duration interval, std::optional<int> count = {});

// Over a Unix socket that has room, with a few bytes to carry it.
void send_descriptor(int socket, std::string bytes, int descriptor);
// The descriptor of a message that is waiting. Its bytes are dropped.
Fd receive_descriptor(int socket);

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

// Accepts for ever and serves each connection in a task of its own, `limit` at a time. The rest
// wait in the kernel's queue.
Task<> serve_connections(Listener& listener, size_t limit, std::function<Task<>(Stream)> serve);

// Gives an interface of this thread's network namespace an address, unless `ip` is empty, and
// brings it up.
void configure_interface(const std::string& name, const std::string& ip = {}, int prefix_bits = 0);
void add_default_route(const std::string& gateway_ip);

}  // namespace space
