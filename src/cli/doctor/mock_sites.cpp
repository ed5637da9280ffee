#include "cli/doctor/mock_sites.hpp"

#include <net/if.h>
#include <sys/ioctl.h>

#include <cstring>

namespace space::cli {
namespace {

// Gives the new network's loopback device the sites' addresses, and listens on all of them.
Listener open_sites() {
  const Fd control = make_socket(AF_INET);
  ifreq device{};
  std::string_view{"lo"}.copy(device.ifr_name, IFNAMSIZ);
  device.ifr_flags = IFF_UP;
  check(::ioctl(control.get(), SIOCSIFFLAGS, &device), "bring up a test network");
  for (const auto& [alias, ip] :
       {std::pair{"lo:1", MockSites::kAllowed}, {"lo:2", MockSites::kDenied}}) {
    std::string_view{alias}.copy(device.ifr_name, IFNAMSIZ);
    std::memcpy(&device.ifr_addr, Address::of_ip(ip, 0).raw(), sizeof(device.ifr_addr));
    check(::ioctl(control.get(), SIOCSIFADDR, &device), "add an address to a test network");
  }
  return Listener{Address::of_ip("0.0.0.0", 80)};
}

}  // namespace

MockSites::MockSites() : listener_(open_sites()) {}

Task<> MockSites::serve() {
  return serve_connections(listener_, 8,
                           [this](Stream client) { return answer(std::move(client)); });
}

Task<> MockSites::answer(Stream client) {
  was_denied_site_reached_ |= Address::of_socket(client.fd()).ip() == kDenied;
  ReadBuffer request;
  co_await request.fill(client);
  const std::string response = cat("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: ",
                                   std::string_view{kPage}.size(), "\r\n\r\n", kPage);
  co_await client.write(response);
}

}  // namespace space::cli
