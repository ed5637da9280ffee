#include "gateway/gateway.hpp"

#include <grp.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "gateway/dns.hpp"
#include "gateway/proxy_connection.hpp"
#include "protocol/channel.hpp"

namespace space::gateway {
namespace {

// Each gateway process has its own uid, counting down from this one, so that no other process can
// signal it. The uids of the sandbox engines start just above.
constexpr uid_t kFirstGatewayUser = 0x6fffffff;

void drop_privileges(int64_t process_number) {
  const auto user = static_cast<uid_t>(kFirstGatewayUser - process_number);
  check(::setgroups(0, nullptr), "drop groups");
  check(::setresgid(user, user, user), "drop the group");
  check(::setresuid(user, user, user), "drop root");
  check(::prctl(PR_SET_DUMPABLE, 0), "keep secrets out of core dumps");
  ::umask(0);  // The processes share the files of the cache.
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
    Attachments files;
    for (const Attachment kind : request.attachments) files[kind] = receive_descriptor(kSocketsFd);
    Report report;
    if (request.verb == Verb::configure) {
      // Create the dialer before dropping root, because SSL_CERT_FILE may be readable only by root.
      dialer_.emplace(request.settings.value());
      drop_privileges(request.process_number);
    } else if (request.verb == Verb::attach) {
      co_await attach(request, files);
    } else if (request.verb == Verb::tally) {
      report.tally = std::exchange(verdicts_, {});
    } else if (const auto found = sandboxes_.find(request.sandbox.value());
               found != sandboxes_.end()) {
      SandboxEntry& entry = found->second;
      if (request.verb == Verb::amend && entry.tasks)
        co_await configure(entry.egress, request, files);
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
      egress.configure({}, {});
      egress.log().close();
      egress.resolutions().close();
    }

    SandboxEgress egress;
    std::optional<TaskGroup> tasks;
  };

  Task<> attach(const Request& request, Attachments& files) {
    constexpr Duration kIdleLinkTimeout = 30s;
    SandboxEntry& entry =
        sandboxes_.try_emplace(request.sandbox.value(), dialer_.value(), verdicts_).first->second;
    SandboxEgress& egress = entry.egress;
    co_await entry.detach();
    // These two are missing if the node's disk is full.
    if (Fd& file = files[Attachment::log]) egress.log().open(std::move(file));
    if (Fd& file = files[Attachment::resolutions]) egress.resolutions().open(std::move(file));
    co_await configure(egress, request, files);
    TaskGroup& tasks = entry.tasks.emplace(executor_);
    tasks.spawn("the gateway's TCP", serve_tcp(egress, std::move(files[Attachment::tcp])));
    tasks.spawn("the gateway's DNS",
                serve_dns_over_udp(egress, Stream{std::move(files[Attachment::dns])}));
    tasks.spawn("closing idle connections", egress.idle_links().expire(kIdleLinkTimeout));
  }

  Task<> configure(SandboxEgress& egress, const Request& request, Attachments& files) {
    const EgressConfig& config = request.charter.value();
    SandboxEgress::Storage storage{std::move(files[Attachment::cache]),
                                   std::move(files[Attachment::journal]),
                                   request.journal_max_bytes};
    storage.progress = std::move(files[Attachment::progress]);
    if (Fd& file = files[Attachment::replay])
      storage.replay = co_await index_of(NetworkPolicy::of(config.policy).replay, std::move(file));
    egress.configure(config, std::move(storage));
  }

  // The sandboxes that replay one file share its index.
  Task<std::shared_ptr<const RecordingIndex>> index_of(std::string name, Fd file) {
    struct stat info{};
    check(::fstat(file.get(), &info), "look at a recording");
    std::erase_if(indexes_, [](const auto& entry) { return entry.second.expired(); });
    if (const auto known = indexes_.find(info.st_ino); known != indexes_.end())
      co_return known->second.lock();
    const auto index = co_await offload(
        [&] { return std::make_shared<const RecordingIndex>(name, std::move(file)); });
    indexes_[info.st_ino] = index;
    co_return index;
  }

  Executor executor_;
  std::optional<UpstreamDialer> dialer_;
  VerdictCounts verdicts_;
  std::map<ino_t, std::weak_ptr<const RecordingIndex>> indexes_;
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
