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

// ThreadSanitizer assumes one descriptor table for each process, and would report the private table
// that `run_script` creates as a data race.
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
  // Allow the bind even if the previous server's gateway still has its socket open for a moment.
  for (const int option : {SO_REUSEADDR, SO_REUSEPORT})
    ::setsockopt(socket.get(), SOL_SOCKET, option, &on, sizeof(on));
  const Address address = Address::of_ip("0.0.0.0", port);
  check(::bind(socket.get(), address.raw(), address.size()), "bind the gateway's socket");
  return socket;
}

}  // namespace

EgressListeners open_egress_listeners(const SandboxNetns& netns) {
  const ScopedNetns in_netns{netns.host_side()};
  // IP_TRANSPARENT lets the TCP socket accept the connections that tproxy diverts to it. IP_PKTINFO
  // reports the address that each DNS query was sent to, so that the reply can come from it.
  EgressListeners listeners{bound_socket(SOCK_STREAM, IP_TRANSPARENT, kGatewayPort),
                            bound_socket(SOCK_DGRAM, IP_PKTINFO, 53)};
  check(::listen(listeners.tcp.get(), SOMAXCONN), "listen for the gateway");
  return listeners;
}

namespace {

// Runs an nftables script. Call it on a new thread. libnftables uses select(), which aborts on a
// descriptor above 1,023, and the server may have more open than that. So this gives the thread a
// private descriptor table with only 0 to 2 open, in which new descriptors get low numbers.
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
              "): `sudo space doctor` says which kernel module is missing");
}

// Creates or replaces one nftables chain in the sandbox's namespace. Creating a new chain is fast,
// because with no old rules to free the kernel need not wait for an RCU grace period.
void replace_chain(const SandboxNetns& netns, std::string_view chain,
                   const std::vector<std::string>& rules) {
  std::string script = cat("add table ip space\nadd chain ip space ", chain,
                           " { type filter hook prerouting priority mangle; }\n"
                           "flush chain ip space ",
                           chain, '\n');
  for (const std::string& rule : rules) script += cat("add rule ip space ", chain, ' ', rule, '\n');
  static std::mutex nftables_mutex;  // libnftables has global state, and is not thread-safe.
  const std::scoped_lock lock{nftables_mutex};
  const ScopedNetns in_netns{netns.host_side()};  // The new thread inherits this network namespace.
  std::async(std::launch::async, run_script, script).get();
}

}  // namespace

void refuse_pings(const SandboxNetns& netns) {
  replace_chain(netns, "ping", {"icmp type echo-request reject with icmp type admin-prohibited"});
}

// The first rule exempts connections to the host's own address, except DNS. The second diverts all
// other TCP to the gateway's listener. tproxy usually needs a packet mark and a policy route as
// well, but not here, because every address is already local in the sandbox's namespace.
void divert_tcp_to_gateway(const SandboxNetns& netns) {
  replace_chain(netns, "way",
                {cat("ip daddr ", protocol::kHostIp, " tcp dport != 53 accept"),
                 cat("meta l4proto tcp tproxy to :", kGatewayPort)});
}

}  // namespace space::runtime
