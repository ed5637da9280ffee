#include "guest/docker/bridges.hpp"

#include <ifaddrs.h>
#include <net/if.h>
// The kernel's headers must follow the C library's, whose definitions they then leave out.
#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/rtnetlink.h>

#include <bit>
#include <cstring>
#include <set>

#include "base/defer.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace space::guest::docker {
namespace {

template <class Struct>
std::string raw(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

template <class Visit>
void for_each_address(const Visit& visit) {
  ifaddrs* list = nullptr;
  check(::getifaddrs(&list), "list the network devices");
  const Defer release{[&] { ::freeifaddrs(list); }};
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) visit(*entry);
}

std::string attribute(uint16_t type, std::string_view value) {
  std::string bytes =
      cat(raw(rtattr{static_cast<uint16_t>(RTA_LENGTH(value.size())), type}), value);
  bytes.resize(RTA_ALIGN(bytes.size()));
  return bytes;
}

// The host does this with libmnl, which Debian does not build for static programs.
void send_route_request(uint16_t type, uint16_t flags, const std::string& body,
                        std::string_view action) {
  const nlmsghdr header{static_cast<uint32_t>(NLMSG_LENGTH(body.size())), type,
                        static_cast<uint16_t>(NLM_F_REQUEST | NLM_F_ACK | flags)};
  const Fd socket{check(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), action)};
  write_all(socket.get(), raw(header) + body);
  struct {
    nlmsghdr header;
    nlmsgerr result;
  } answer{};
  check(::recv(socket.get(), &answer, sizeof(answer), 0), action);
  if (answer.result.error != 0) throw Error::from_errno(-answer.result.error, action);
}

Fd open_iptables() {
  return Fd{check(::socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW), "open iptables")};
}

// Returns the request that would set a table to what it is now, or "" if there is no such table.
std::string capture_table(const Fd& iptables, std::string_view name) {
  ipt_getinfo info{};
  name.copy(&info.name[0], name.size());
  socklen_t size = sizeof(info);
  if (::getsockopt(iptables.get(), SOL_IP, IPT_SO_GET_INFO, &info, &size) < 0) return {};

  ipt_get_entries query{.size = info.size};
  name.copy(&query.name[0], name.size());
  std::string entries = raw(query) + std::string(info.size, '\0');
  size = static_cast<socklen_t>(entries.size());
  check(::getsockopt(iptables.get(), SOL_IP, IPT_SO_GET_ENTRIES, entries.data(), &size),
        "read the ", name, " table");

  ipt_replace replace{
      .valid_hooks = info.valid_hooks, .num_entries = info.num_entries, .size = info.size};
  name.copy(&replace.name[0], name.size());
  std::memcpy(&replace.hook_entry, &info.hook_entry, sizeof(info.hook_entry));
  std::memcpy(&replace.underflow, &info.underflow, sizeof(info.underflow));
  return raw(replace) + entries.substr(sizeof(query));
}

}  // namespace

Bridges Bridges::capture() {
  Bridges captured;
  for_each_address([&](const ifaddrs& entry) {
    if (entry.ifa_addr == nullptr || entry.ifa_addr->sa_family != AF_INET) return;
    const auto address_in = [](const sockaddr* any) {
      return reinterpret_cast<const sockaddr_in*>(any)->sin_addr;
    };
    captured.bridges_.push_back(
        {entry.ifa_name, address_in(entry.ifa_addr),
         static_cast<uint8_t>(std::popcount(address_in(entry.ifa_netmask).s_addr))});
  });
  const Fd iptables = open_iptables();
  for (const char* name : {"filter", "nat"}) {
    if (std::string table = capture_table(iptables, name); !table.empty())
      captured.tables_.push_back(std::move(table));
  }
  return captured;
}

// Every other device that has an address comes through a restore, so a missing one was a bridge.
void Bridges::restore() const {
  for (const auto& [name, address, prefix_bits] : bridges_) {
    if (::if_nametoindex(name.c_str()) != 0) continue;
    send_route_request(RTM_NEWLINK, NLM_F_CREATE,
                       raw(ifinfomsg{}) + attribute(IFLA_IFNAME, name + '\0') +
                           attribute(IFLA_MTU, raw(kGvisorMtu)) +
                           attribute(IFLA_LINKINFO, attribute(IFLA_INFO_KIND, "bridge")),
                       "create " + name);
    const ifaddrmsg where{.ifa_family = AF_INET,
                          .ifa_prefixlen = prefix_bits,
                          .ifa_index = ::if_nametoindex(name.c_str())};
    send_route_request(RTM_NEWADDR, NLM_F_CREATE, raw(where) + attribute(IFA_LOCAL, raw(address)),
                       "set the address of " + name);
  }
  const Fd iptables = open_iptables();
  for (const std::string& table : tables_)
    check(::setsockopt(iptables.get(), SOL_IP, IPT_SO_SET_REPLACE, table.data(),
                       static_cast<socklen_t>(table.size())),
          "restore the firewall's rules");
}

size_t count_veth_devices() {
  std::set<std::string> names;
  for_each_address([&](const ifaddrs& entry) {
    if (std::string_view{entry.ifa_name}.starts_with("veth")) names.insert(entry.ifa_name);
  });
  return names.size();
}

}  // namespace space::guest::docker
