#include "base/socket.hpp"

#include <arpa/inet.h>
#include <net/if.h>
#include <net/route.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "base/log.hpp"

namespace space {
namespace {

sockaddr ipv4_address(const std::string& ip) { return *Address::of_ip(ip, 0).raw(); }

Fd make_control_socket() {
  return Fd{check(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket")};
}

// A msghdr with room for one SCM_RIGHTS descriptor. It points into itself, so it cannot be copied.
struct DescriptorMessage {
  explicit DescriptorMessage(std::string& bytes) : text{bytes.data(), bytes.size()} {}
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;

  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec text;
  msghdr message{.msg_iov = &text,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
};

Task<> accept_loop(TaskGroup& connections, Listener& listener, size_t limit,
                   const std::function<Task<>(Stream)>& serve) {
  for (;;) {
    co_await connections.until_below(limit);
    connections.spawn("connection", serve(co_await listener.accept()));
  }
}

}  // namespace

Address Address::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  const auto port = parse_number<uint16_t>(text.substr(colon + 1));
  if (colon == std::string_view::npos || !port) {
    throw Error(Code::invalid_argument, quote(text), " is not an address such as 127.0.0.1:8080");
  }
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return of_ip(host == "localhost" ? "127.0.0.1" : std::string{host}, *port);
}

Address Address::of_ip(const std::string& ip, uint16_t port) {
  if (sockaddr_in v4{AF_INET, htons(port)}; ::inet_pton(AF_INET, ip.c_str(), &v4.sin_addr) == 1) {
    return of_raw(reinterpret_cast<sockaddr*>(&v4), sizeof(v4));
  }
  if (sockaddr_in6 v6{AF_INET6, htons(port)};
      ::inet_pton(AF_INET6, ip.c_str(), &v6.sin6_addr) == 1) {
    return of_raw(reinterpret_cast<sockaddr*>(&v6), sizeof(v6));
  }
  throw Error(Code::invalid_argument, quote(ip), " is not an IP address");
}

Address Address::of_path(const fs::path& path) {
  sockaddr_un local{AF_UNIX};
  if (path.native().size() >= sizeof(local.sun_path)) {
    throw Error(Code::invalid_argument, path, " is too long for a socket's name");
  }
  path.native().copy(local.sun_path, sizeof(local.sun_path));
  return of_raw(reinterpret_cast<sockaddr*>(&local), sizeof(local));
}

Address Address::of_socket(int fd) {
  Address address;
  check(::getsockname(fd, address.writable(), &address.size_), "read a socket's address");
  return address;
}

Address Address::of_peer(int fd) {
  Address address;
  check(::getpeername(fd, address.writable(), &address.size_), "read a peer's address");
  return address;
}

Address Address::of_raw(const sockaddr* address, socklen_t size) {
  Address copy;
  copy.size_ = std::min(size, copy.size_);
  std::memcpy(&copy.storage_, address, copy.size_);
  return copy;
}

std::string Address::ip() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const void* bytes = &reinterpret_cast<const sockaddr_in*>(raw())->sin_addr;
  if (family() == AF_INET6) bytes = &reinterpret_cast<const sockaddr_in6*>(raw())->sin6_addr;
  ::inet_ntop(family(), bytes, text.data(), text.size());
  return text.data();
}

// The port has the same offset in sockaddr_in and sockaddr_in6.
uint16_t Address::port() const {
  return ntohs(reinterpret_cast<const sockaddr_in*>(raw())->sin_port);
}

std::string Address::str() const {
  if (family() == AF_UNIX) return reinterpret_cast<const sockaddr_un*>(raw())->sun_path;
  return family() == AF_INET6 ? cat('[', ip(), "]:", port()) : cat(ip(), ':', port());
}

Fd make_socket(int family) {
  return Fd{check(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket")};
}

Task<> connect(Stream& socket, Address address) {
  set_socket_flag(socket.fd(), IPPROTO_TCP, TCP_NODELAY);
  int error = ::connect(socket.fd(), address.raw(), address.size()) == 0 ? 0 : errno;
  // A wake-up can be spurious, left over from a closed socket that this one has replaced in the
  // event loop. So call connect again after each wake-up to learn the real state.
  while (error == EINPROGRESS || error == EALREADY) {
    co_await socket.until_writable();
    // Read the pending error first. If shutdown(2) has aborted this attempt, the call to connect
    // below would start a new one.
    socklen_t size = sizeof(error);
    if (::getsockopt(socket.fd(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error != 0) break;
    error =
        ::connect(socket.fd(), address.raw(), address.size()) == 0 || errno == EISCONN ? 0 : errno;
  }
  if (error != 0) throw Error::from_errno(error, cat("connect to ", address));
}

Task<Stream> connect(Address address) {
  Stream socket{make_socket(address.family())};
  co_await connect(socket, address);
  co_return socket;
}

void set_socket_flag(int socket, int level, int option, bool is_on) {
  const int value = is_on ? 1 : 0;
  ::setsockopt(socket, level, option, &value, sizeof(value));
}

void set_reset_on_close(int socket, bool reset) {
  const linger option{reset ? 1 : 0, 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &option, sizeof(option));
}

bool is_quiet(int socket) {
  char byte = 0;
  return ::recv(socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

void set_tcp_keepalive(int socket, Duration idle, Duration interval, std::optional<int> count) {
  const auto set = [socket](int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof(value));
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(idle / 1s));
  set(IPPROTO_TCP, TCP_KEEPINTVL, static_cast<int>(interval / 1s));
  if (count) set(IPPROTO_TCP, TCP_KEEPCNT, *count);
}

void send_descriptor(int socket, std::string bytes, int descriptor) {
  DescriptorMessage passed{bytes};
  cmsghdr* header = CMSG_FIRSTHDR(&passed.message);
  *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
  check(::sendmsg(socket, &passed.message, MSG_NOSIGNAL | MSG_DONTWAIT), "pass a descriptor");
}

Fd receive_descriptor(int socket) {
  std::string bytes(16, '\0');
  DescriptorMessage passed{bytes};
  check(::recvmsg(socket, &passed.message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT),
        "receive a descriptor");
  const cmsghdr* header = CMSG_FIRSTHDR(&passed.message);
  if (header == nullptr) throw Error(Code::internal, "a descriptor was lost on its way");
  int descriptor = -1;
  std::memcpy(&descriptor, CMSG_DATA(header), sizeof(int));
  return Fd{descriptor};
}

Listener::Listener(Fd socket, const Address& address) : socket_(std::move(socket)) {
  // SO_REUSEADDR lets a restarted server bind while its old connections are still in TIME_WAIT.
  set_socket_flag(socket_.fd(), SOL_SOCKET, SO_REUSEADDR);
  check(::bind(socket_.fd(), address.raw(), address.size()), "listen on ", address);
  check(::listen(socket_.fd(), SOMAXCONN), "listen on ", address);
}

Task<Stream> Listener::accept() {
  for (;;) {
    if (Fd peer{::accept4(socket_.fd(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      set_socket_flag(peer.get(), IPPROTO_TCP, TCP_NODELAY);
      co_return Stream{std::move(peer)};
    }
    if (errno == EAGAIN || errno == ECONNABORTED) {
      co_await socket_.until_readable();
    } else {
      // We are out of descriptors or memory. The connection stays queued until some are freed.
      log::warn(Error::from_errno(errno, "accept a connection").what());
      co_await sleep_for(250ms);
    }
  }
}

Task<> serve_connections(Listener& listener, size_t limit, std::function<Task<>(Stream)> serve) {
  TaskGroup connections{co_await boost::asio::this_coro::executor};
  co_await finally(accept_loop(connections, listener, limit, serve), connections.stop());
}

void configure_interface(const std::string& name, const std::string& ip, int prefix_bits) {
  const Fd control = make_control_socket();
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  if (!ip.empty()) {
    request.ifr_addr = ipv4_address(ip);
    check(::ioctl(control.get(), SIOCSIFADDR, &request), "set the address of ", name);
    reinterpret_cast<sockaddr_in&>(request.ifr_netmask).sin_addr.s_addr =
        htonl(~uint32_t{0} << (32 - prefix_bits));
    check(::ioctl(control.get(), SIOCSIFNETMASK, &request), "set the netmask of ", name);
  }
  check(::ioctl(control.get(), SIOCGIFFLAGS, &request), "read the flags of ", name);
  request.ifr_flags |= IFF_UP;
  check(::ioctl(control.get(), SIOCSIFFLAGS, &request), "bring up ", name);
}

void add_default_route(const std::string& gateway_ip) {
  rtentry route{};
  route.rt_dst = route.rt_genmask = ipv4_address("0.0.0.0");
  route.rt_gateway = ipv4_address(gateway_ip);
  route.rt_flags = RTF_UP | RTF_GATEWAY;
  check(::ioctl(make_control_socket().get(), SIOCADDRT, &route), "add the default route");
}

}  // namespace space
