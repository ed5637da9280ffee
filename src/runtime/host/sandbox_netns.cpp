#include "runtime/host/sandbox_netns.hpp"

#include <arpa/inet.h>
#include <linux/if_tun.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <libmnl/libmnl.h>

#include "base/socket.hpp"
#include "protocol/guest_network.hpp"

namespace space::runtime {
namespace {

// The MAC addresses are the same in every sandbox, like the IP addresses, so that the ARP cache of
// a restored guest is still correct.
constexpr std::array<uint8_t, 6> kHostMac{0x06, 0x00, 0xa9, 0xfe, 0x00, 0x16};
constexpr std::array<uint8_t, 6> kGuestMacBytes{0x06, 0x00, 0xa9, 0xfe, 0x00, 0x15};
constexpr const char* kVethName = "veth0";

Fd current_namespace() { return open_file("/proc/thread-self/ns/net", O_RDONLY); }

// Builds and sends one rtnetlink request, as the `ip` command does. The request applies to the
// calling thread's network namespace.
class RouteRequest {
 public:
  RouteRequest(uint16_t type, uint16_t flags) : message_(mnl_nlmsg_put_header(buffer_.data())) {
    message_->nlmsg_type = type;
    message_->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
  }

  nlmsghdr* get() { return message_; }

  template <class Header>
  Header& put_header() {
    return *static_cast<Header*>(mnl_nlmsg_put_extra_header(message_, sizeof(Header)));
  }

  void send(std::string_view action) {
    const Fd socket{check(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), action)};
    check(::send(socket.get(), message_, message_->nlmsg_len, 0), action);
    const ssize_t size = check(::recv(socket.get(), buffer_.data(), buffer_.size(), 0), action);
    check(mnl_cb_run(buffer_.data(), size, 0, 0, nullptr, nullptr), action);
  }

 private:
  alignas(nlmsghdr) std::array<char, 4096> buffer_{};
  nlmsghdr* message_;
};

// Creates a veth pair, with one end in the current namespace and the other, "eth0", in
// `guest_side`.
void create_veth(const Fd& guest_side) {
  RouteRequest request{RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL};
  nlmsghdr* message = request.get();
  const auto describe_end = [&](const char* name) {
    request.put_header<ifinfomsg>();
    mnl_attr_put_strz(message, IFLA_IFNAME, name);
    // Use one queue. The default is one for each host CPU, and each queue has its own sysfs
    // entries.
    mnl_attr_put_u32(message, IFLA_NUM_TX_QUEUES, 1);
    mnl_attr_put_u32(message, IFLA_NUM_RX_QUEUES, 1);
  };
  describe_end(kVethName);
  nlattr* info = mnl_attr_nest_start(message, IFLA_LINKINFO);
  mnl_attr_put_strz(message, IFLA_INFO_KIND, "veth");
  nlattr* data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
  nlattr* peer = mnl_attr_nest_start(message, VETH_INFO_PEER);
  describe_end("eth0");
  mnl_attr_put(message, IFLA_ADDRESS, kGuestMacBytes.size(), kGuestMacBytes.data());
  mnl_attr_put_u32(message, IFLA_NET_NS_FD, guest_side.get());
  for (nlattr* nest : {peer, data, info}) mnl_attr_nest_end(message, nest);
  request.send("create a veth pair");
}

void create_tap(uid_t owner) {
  const Fd tun = open_file("/dev/net/tun", O_RDWR);
  ifreq request{};
  std::string_view{SandboxNetns::kTapName}.copy(request.ifr_name, IFNAMSIZ - 1);
  // These are the flags that the engines open the device with: Ethernet frames, no packet
  // information prefix, and a virtio header.
  request.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR;
  check(::ioctl(tun.get(), TUNSETIFF, &request), "create a tap device");
  // The owner may open the device without privileges. PERSIST keeps the device after `tun` is
  // closed, so that the engine can open it by name.
  check(::ioctl(tun.get(), TUNSETOWNER, owner), "hand over the tap device");
  check(::ioctl(tun.get(), TUNSETPERSIST, 1), "keep the tap device");
}

void set_host_mac(const char* interface) {
  RouteRequest request{RTM_SETLINK, 0};
  request.put_header<ifinfomsg>();
  mnl_attr_put_strz(request.get(), IFLA_IFNAME, interface);
  mnl_attr_put(request.get(), IFLA_ADDRESS, kHostMac.size(), kHostMac.data());
  request.send("set a hardware address");
}

// Adds a permanent ARP entry for the guest. A guest that is still being restored would miss the
// host's ARP request, and the kernel would retry only a second later.
void add_static_arp_entry(const char* interface) {
  RouteRequest request{RTM_NEWNEIGH, NLM_F_CREATE};
  request.put_header<ndmsg>() = {.ndm_family = AF_INET,
                                 .ndm_ifindex = static_cast<int>(::if_nametoindex(interface)),
                                 .ndm_state = NUD_PERMANENT};
  mnl_attr_put_u32(request.get(), NDA_DST, ::inet_addr(protocol::kGuestIp));
  mnl_attr_put(request.get(), NDA_LLADDR, kGuestMacBytes.size(), kGuestMacBytes.data());
  request.send("add a neighbour");
}

// Adds a route that makes every IP address local to this namespace. Unless the gateway listens
// there, a guest's connection is then refused at once instead of hanging until it times out.
void make_all_addresses_local() {
  RouteRequest request{RTM_NEWROUTE, NLM_F_CREATE};
  request.put_header<rtmsg>() = {.rtm_family = AF_INET,
                                 .rtm_table = RT_TABLE_MAIN,
                                 .rtm_protocol = RTPROT_STATIC,
                                 .rtm_scope = RT_SCOPE_HOST,
                                 .rtm_type = RTN_LOCAL};
  mnl_attr_put_u32(request.get(), RTA_OIF, ::if_nametoindex("lo"));
  request.send("add a route");
  // Every address is local now, so the kernel would otherwise answer a ping to any address.
  write_file("/proc/sys/net/ipv4/icmp_echo_ignore_all", "1");
  // Do not rate-limit ICMP errors, so that every refused packet gets its error at once.
  write_file("/proc/sys/net/ipv4/icmp_ratemask", "0");
}

// Disables IPv6 on interfaces that are created in this namespace from now on. The loopback
// interface exists already, and keeps IPv6.
void turn_off_ipv6() {
  const fs::path setting = "/proc/sys/net/ipv6/conf/default/disable_ipv6";
  if (fs::exists(setting)) write_file(setting, "1");
}

}  // namespace

SandboxNetns SandboxNetns::create(NetDevice kind) {
  SandboxNetns netns;
  if (kind == NetDevice::veth) {
    const ScopedNetns guest;
    netns.guest_side_ = current_namespace();
    turn_off_ipv6();
  }
  const ScopedNetns host;
  netns.host_side_ = current_namespace();
  turn_off_ipv6();
  if (kind == NetDevice::veth) {
    create_veth(netns.guest_side_);
  } else {
    create_tap(netns.owner());
  }
  const char* interface = kind == NetDevice::veth ? kVethName : kTapName;
  set_host_mac(interface);
  configure_interface("lo");
  configure_interface(interface, protocol::kHostIp, protocol::kLinkPrefixBits);
  add_static_arp_entry(interface);
  make_all_addresses_local();
  if (kind == NetDevice::veth) {
    const ScopedNetns guest{netns.guest_side_};
    protocol::configure_guest_network();
  }
  return netns;
}

SandboxNetns SandboxNetns::of_process(pid_t pid) {
  SandboxNetns netns;
  netns.host_side_ = open_file(cat("/proc/", pid, "/ns/net"), O_RDONLY);
  return netns;
}

Fd SandboxNetns::make_socket() const {
  const ScopedNetns in_netns{host_side_};
  return space::make_socket(AF_INET);
}

// Derives the id from the namespace's inode number. The kernel gives each live namespace the lowest
// free number of a range, so the low bits are unique on the host and SPACE needs no allocator.
uid_t SandboxNetns::owner() const {
  constexpr uid_t kFirstOwner = 0x70000000;  // Above the user ids that distributions assign.
  struct stat info{};
  check(::fstat(host_side_.get(), &info), "identify a network namespace");
  return kFirstOwner + static_cast<uid_t>(info.st_ino & 0xffffff);
}

ScopedNetns::ScopedNetns(const Fd& target) : original_(current_namespace()) {
  check(::setns(target.get(), CLONE_NEWNET), "enter a network namespace");
}

ScopedNetns::ScopedNetns() : original_(current_namespace()) {
  check(::unshare(CLONE_NEWNET), "create a network namespace");
}

ScopedNetns::~ScopedNetns() {
  // Abort if the thread cannot return, or it would do the server's work inside a sandbox's network.
  if (::setns(original_.get(), CLONE_NEWNET) < 0) std::abort();
}

}  // namespace space::runtime
