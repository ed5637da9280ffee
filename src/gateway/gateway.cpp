#include "gateway/gateway.hpp"

#include <grp.h>
#include <sys/prctl.h>

#include "gateway/dns.hpp"
#include "gateway/proxy_connection.hpp"
#include "protocol/channel.hpp"

namespace space::gateway {
namespace {

// The gateway has its own uid. As `nobody`, it could be signalled by other processes of that user.
// The uids of the sandbox engines start just above this one.
constexpr uid_t kGatewayUser = 0x6fffffff;

void drop_privileges() {
  check(::setgroups(0, nullptr), "drop groups");
  check(::setresgid(kGatewayUser, kGatewayUser, kGatewayUser), "drop the group");
  check(::setresuid(kGatewayUser, kGatewayUser, kGatewayUser), "drop root");
  check(::prctl(PR_SET_DUMPABLE, 0), "keep secrets out of core dumps");
}

Task<> serve_connection(SandboxEgress& egress, Stream guest) {
  ProxyConnection connection{egress, std::move(guest)};
  co_await connection.run();
}

Task<> serve_tcp(SandboxEgress& egress, Fd socket) {
  Listener listener{std::move(socket)};
  // Accept one connection more than the limit, so that an excess connection is refused promptly
  // instead of hanging in the backlog.
  co_await serve_connections(
      listener, egress.dialer().settings().connections + 1,
      [&](Stream guest) { return serve_connection(egress, std::move(guest)); });
}

// Holds the state of every sandbox, and handles the server's requests.
class Gateway {
 public:
  explicit Gateway(Executor executor) : executor_(std::move(executor)) {}

  Task<> handle_request(protocol::Channel& channel, Request request) {
    Report report;
    if (request.verb == Verb::configure) {
      // Create the dialer before dropping root, because SSL_CERT_FILE may be readable only by root.
      dialer_.emplace(request.settings.value());
      drop_privileges();
    } else if (request.verb == Verb::attach) {
      co_await attach(request);
    } else if (request.verb == Verb::tally) {
      report.tally = std::exchange(verdicts_, {});
    } else if (const auto found = sandboxes_.find(request.sandbox.value());
               found != sandboxes_.end()) {
      SandboxEntry& entry = found->second;
      if (request.verb == Verb::amend && entry.tasks)
        entry.egress.configure(request.charter.value());
      if (request.verb == Verb::detach || request.verb == Verb::forget) co_await entry.detach();
      report = entry.egress.report(request.with_log);
      report.is_attached = entry.tasks.has_value();
      if (request.verb == Verb::forget) sandboxes_.erase(found);
    }
    co_await channel.send(protocol::Data{to_text(to_json(report))});
  }

 private:
  struct SandboxEntry {
    SandboxEntry(UpstreamDialer& dialer, VerdictCounts& tally) : egress(dialer, tally) {}

    Task<> detach() {
      if (tasks) co_await tasks->stop();
      tasks.reset();
      egress.configure({});
    }

    SandboxEgress egress;
    std::optional<TaskGroup> tasks;
  };

  Task<> attach(const Request& request) {
    Fd tcp = receive_descriptor(kSocketsFd);
    Fd udp = receive_descriptor(kSocketsFd);
    SandboxEntry& entry =
        sandboxes_.try_emplace(request.sandbox.value(), dialer_.value(), verdicts_).first->second;
    co_await entry.detach();
    entry.egress.configure(request.charter.value());
    entry.tasks.emplace(executor_);
    entry.tasks->spawn("the gateway's TCP", serve_tcp(entry.egress, std::move(tcp)));
    entry.tasks->spawn("the gateway's DNS",
                       serve_dns_over_udp(entry.egress, Stream{std::move(udp)}));
  }

  Executor executor_;
  std::optional<UpstreamDialer> dialer_;
  VerdictCounts verdicts_;
  std::map<SandboxId, SandboxEntry> sandboxes_;
};

}  // namespace

Task<int> run(Executor executor) {
  protocol::Channel channel{Stream{Fd{kControlFd}}};
  Gateway gateway{std::move(executor)};
  for (;;) {
    Request request;
    try {
      const auto message = co_await channel.expect<protocol::Data>();
      request = from_json<Request>(parse_json(message.bytes, "the server's request"));
    } catch (const Error&) {
      std::_Exit(0);  // The server has exited. Exiting too closes all the sandboxes' connections.
    }
    std::optional<protocol::Failure> failure;
    try {
      co_await gateway.handle_request(channel, request);
    } catch (...) {
      failure = {EINVAL, Error::from().what()};
    }
    if (failure) co_await channel.send(*failure);
    if (failure && request.verb == Verb::configure) co_return 1;
  }
}

}  // namespace space::gateway
