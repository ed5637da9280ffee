#include "runtime/host/egress_listeners.hpp"

#include <netinet/in.h>
#include <nftables/libnftables.h>
#include <unistd.h>

#include <future>
#include <mutex>

#include "base/socket.hpp"
#include "protocol/messages.hpp"

namespace space::runtime {
namespace {

constexpr uint16_t kGatewayPort = 998;

// It knows of one table of descriptors for each process, and would take a second for a race.
#ifdef __has_feature
constexpr bool kHasThreadSanitizer = __has_feature(thread_sanitizer);
#else
constexpr bool kHasThreadSanitizer = false;
#endif

Fd bound_socket(int type, int ip_option, uint16_t port) {
  Fd socket{check(::socket(AF_INET, type | SOCK_CLOEXEC, 0), "create a socket")};
  const int on = 1;
  check(::setsockopt(socket.get(), IPPROTO_IP, ip_option, &on, sizeof(on)),
        "set up the gateway's socket");
  // The last server's gateway may hold its own for a moment more.
  for (const int option : {SO_REUSEADDR, SO_REUSEPORT})
    ::setsockopt(socket.get(), SOL_SOCKET, option, &on, sizeof(on));
  const Address address = Address::of_ip("0.0.0.0", port);
  check(::bind(socket.get(), address.raw(), address.size()), "bind the gateway's socket");
  return socket;
}

}  // namespace

EgressListeners open_egress_listeners(const SandboxNetns& netns) {
  const ScopedNetns in_netns{netns.host_side()};
  EgressListeners listeners{bound_socket(SOCK_STREAM, IP_TRANSPARENT, kGatewayPort),
                            bound_socket(SOCK_DGRAM, IP_PKTINFO, 53)};
  check(::listen(listeners.tcp.get(), SOMAXCONN), "listen for the gateway");
  return listeners;
}

namespace {

// libnftables waits in select(), which aborts on a descriptor past 1,023. So this takes a thread of
// its own, and gives it an empty table of descriptors.
void run_script(const std::string& script) {
  if (!kHasThreadSanitizer)
    check(::close_range(3, ~0U, CLOSE_RANGE_UNSHARE), "leave the server's descriptors");
  const std::unique_ptr<nft_ctx, decltype(&nft_ctx_free)> context{nft_ctx_new(NFT_CTX_DEFAULT),
                                                                  nft_ctx_free};
  nft_ctx_buffer_error(context.get());
  if (nft_run_cmd_from_buffer(context.get(), script.c_str()) == 0) return;
  const std::string_view report = nft_ctx_get_error_buffer(context.get());
  throw Error(Code::failed_precondition, "cannot steer the sandbox's network (",
              report.substr(0, report.find('\n')),
              "): run `modprobe -a nft_tproxy nft_reject_ipv4`");
}

// Replaces one chain. With none to replace, the kernel has no grace period to wait for.
void replace_chain(const SandboxNetns& netns, std::string_view chain,
                   const std::vector<std::string>& rules) {
  std::string script = cat("add table ip space\nadd chain ip space ", chain,
                           " { type filter hook prerouting priority mangle; }\n"
                           "flush chain ip space ",
                           chain, '\n');
  for (const std::string& rule : rules) script += cat("add rule ip space ", chain, ' ', rule, '\n');
  static std::mutex nftables_mutex;  // It has globals.
  const std::scoped_lock lock{nftables_mutex};
  const ScopedNetns in_netns{netns.host_side()};  // A new thread starts out there too.
  std::async(std::launch::async, run_script, script).get();
}

}  // namespace

void refuse_pings(const SandboxNetns& netns) {
  replace_chain(netns, "ping", {"icmp type echo-request reject with icmp type admin-prohibited"});
}

// Every address is local in a link's namespace, so tproxy needs no mark, route or connection
// tracking.
void steer(const SandboxNetns& netns) {
  replace_chain(netns, "way",
                {cat("ip daddr ", protocol::kHostIp, " tcp dport != 53 accept"),
                 cat("meta l4proto tcp tproxy to :", kGatewayPort)});
}

}  // namespace space::runtime
