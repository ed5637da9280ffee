#include "guest/agent.hpp"

#include <sched.h>

#include "base/defer.hpp"
#include "base/socket.hpp"
#include "guest/apps.hpp"
#include "guest/boot.hpp"
#include "guest/changes.hpp"
#include "guest/docker/service.hpp"
#include "guest/file_service.hpp"
#include "guest/heartbeats.hpp"
#include "guest/oom_killer.hpp"
#include "guest/process_table.hpp"
#include "guest/restore_check.hpp"
#include "guest/watch_service.hpp"

namespace space::guest {
namespace {

using protocol::Channel;

constexpr size_t kMaxCalls = 4096;
constexpr Duration kHelloTimeout = 30s;

// Connects to `port` in the guest. The service may listen on either loopback address or on the
// guest's own address, so each is tried in turn. The agent's own port is never connected to.
Task<Stream> connect_to_service(uint16_t port) {
  for (const char* ip : {"127.0.0.1", "::1", protocol::kGuestIp}) {
    try {
      if (port != protocol::kAgentPort) co_return co_await connect(Address::of_ip(ip, port));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): try the next address.
    }
  }
  throw Error(Code::unavailable, "nothing in the sandbox listens on port ", port)
      .with_errno(ECONNREFUSED);
}

Task<> dial(Channel& channel, protocol::Dial request) {
  Task<Stream> connecting = request.ip.empty() ? connect_to_service(request.port)
                                               : connect(Address::of_ip(request.ip, request.port));
  Stream service = co_await with_deadline(10s, "connecting", std::move(connecting));
  co_await channel.send(protocol::Ok{});
  try {
    co_await relay(channel.raw(), service);
  } catch (const Error&) {
    // Report the error with a TCP reset. The connection is no longer framed, so the host would take
    // a Failure for the service's data, and a normal close for a complete stream.
    set_reset_on_close(channel.stream().fd(), true);
    set_reset_on_close(service.fd(), true);
  }
}

// Restricts the agent, and so every process that it starts, to `count` CPUs, because gVisor may
// show more CPUs than the sandbox has. The minimum is two, as in gVisor itself: programs that see a
// single CPU skip locking that they still need.
void set_cpu_affinity(uint32_t count) {
  cpu_set_t cpus{};
  for (uint32_t cpu = 0; cpu < std::max(count, 2U); ++cpu) CPU_SET(cpu, &cpus);
  ::sched_setaffinity(0, sizeof(cpus), &cpus);
}

// If `frame` holds one of `Requests`, returns the task in which `service` serves it. Otherwise
// returns nullopt.
template <class... Requests, class Service>
std::optional<Task<>> try_dispatch(Service& service, Channel& channel,
                                   const protocol::Frame& frame) {
  std::optional<Task<>> work;
  ((frame.is<Requests>() ? (void)work.emplace(service.serve(channel, frame.as<Requests>()))
                         : (void)0),
   ...);
  return work;
}

// Owns the services of the guest agent, and routes each call from the host to one of them.
class Agent {
 public:
  Agent(const Executor& executor, Kernel kernel)
      : kernel_(kernel), workload_(kernel), tasks_(executor) {}

  Task<> run() {
    Listener listener{Address::of_ip(protocol::kGuestIp, protocol::kAgentPort)};
    tasks_.spawn("reaper", reaper_.run());
    if (kernel_ == Kernel::gvisor) tasks_.spawn("OOM killer", run_oom_killer(workload_));
    co_await fetch_identity();
    co_await serve_connections(listener, kMaxCalls, [this](Stream stream) {
      return serve(std::move(stream), Caller::unknown);
    });
  }

 private:
  enum class Caller : uint8_t { host, unknown };

  // Connects to the host after a boot, receives the sandbox's identity, and starts the sandbox.
  // The connection is then kept for the host's first call.
  Task<> fetch_identity() {
    Channel channel{Stream{make_socket(AF_INET)}};
    const Address source = Address::of_ip(protocol::kGuestIp, protocol::kAgentSourcePort);
    check(::bind(channel.stream().fd(), source.raw(), source.size()), "bind to ", source);
    co_await connect(channel.stream(), Address::of_ip(protocol::kHostIp, protocol::kAgentPort));
    const protocol::Frame frame = co_await channel.receive(protocol::kMaxRequestBytes);
    const auto identity = frame.as<protocol::Identity>();
    if (kernel_ == Kernel::gvisor) set_cpu_affinity(identity.cpus);
    apply_identity(identity);
    for (const protocol::Mount& mount : identity.mounts)
      set_up_volume(kernel_, mount, profile_.user("").credentials);
    if (identity.runs_containers) docker_.start(identity);
    for (const protocol::App& app : identity.apps) tasks_.spawn(app.name, run_app(app));
    co_await channel.finish(protocol::Ok{});
    tasks_.spawn("connection", serve(std::move(channel.stream()), Caller::host));
  }

  Task<> run_app(protocol::App app) {
    co_await docker_.until_settled();  // An app may run containers.
    co_await supervise(processes_, std::move(app));
  }

  void apply_identity(protocol::Identity identity) {
    // A new host name means that this guest is a copy of another sandbox. The readers for which
    // output is being held belong to the original, and will never attach here.
    if (identity.host_name != profile_.host_name()) processes_.release_output();
    clock_.start();
    workload_.limit_processes(identity.process_limit);
    profile_.apply_identity(std::move(identity));
  }

  Task<> serve(Stream stream, Caller caller) {
    // Enlarge the socket's buffers on gVisor. They start small there, and each wait for buffer
    // space costs several system calls, which are slow on gVisor.
    for (const int option : {SO_SNDBUF, SO_RCVBUF}) {
      const int bytes = 2 * kMiB;
      if (kernel_ == Kernel::gvisor)
        ::setsockopt(stream.fd(), SOL_SOCKET, option, &bytes, sizeof(bytes));
    }
    const int socket = stream.fd();
    Channel channel{std::move(stream)};
    call_sockets_.insert(socket);
    const Defer unregister{[&] { call_sockets_.erase(socket); }};
    co_await protocol::report_failure(channel, serve_calls(channel, caller));
  }

  Task<> serve_calls(Channel& channel, Caller caller) {
    if (caller == Caller::unknown) {
      // The sandbox's own processes can connect to this port too, so a caller must send the secret,
      // and must do so in time.
      channel.stream().set_read_timeout(kHelloTimeout);
      const auto hello = co_await channel.expect<protocol::Hello>();
      if (!profile_.accepts(hello.secret)) co_return;
      channel.stream().set_read_timeout(std::nullopt);
    }
    for (;;) {
      const protocol::Frame request = co_await channel.receive(protocol::kMaxRequestBytes);
      if (request.is<protocol::Dial>())
        co_return co_await dial(channel, request.as<protocol::Dial>());
      co_await dispatch(channel, request);
      channel.shrink();
    }
  }

  Task<> dispatch(Channel& channel, const protocol::Frame& request) {
    using namespace protocol;
    if (auto work =
            try_dispatch<Attach, Control, OpenInput, ListProcesses>(processes_, channel, request))
      return std::move(*work);
    if (auto work =
            try_dispatch<Stat, List, ReadFile, WriteFile, MakeFolder, Remove, Rename, SetOwnership,
                         MergeIntoParent, Survey, Sync>(files_, channel, request)) {
      return std::move(*work);
    }
    if (auto work = try_dispatch<TrackChanges, ListChanges>(changes_, channel, request))
      return std::move(*work);
    if (auto work = try_dispatch<Watch, PollWatch>(watches_, channel, request))
      return std::move(*work);
    if (auto work = try_dispatch<StopContainers, AwaitContainers>(docker_, channel, request))
      return std::move(*work);
    if (request.is<SetTrust>())
      return channel.finish(Ok{profile_.set_trust(request.as<SetTrust>())});
    if (request.is<PrepareFreeze>()) {
      clock_.stop();
      processes_.hold_output();
      std::string obstacle = docker_.prepare_freeze();
      if (obstacle.empty() && kernel_ == Kernel::gvisor) obstacle = find_restore_obstacle();
      return channel.finish(Ok{obstacle});
    }
    if (request.is<SetClock>()) {
      clock_.start();
      profile_.set_clock(request.as<SetClock>().unix_time_us);
      docker_.resume(docker::Service::After::pause);
    } else if (request.is<Identity>()) {
      // The guest has been restored from a snapshot, or taken from a pool. Any other connections
      // date from before that and no longer have a peer, so end them.
      for (const int socket : call_sockets_) {
        if (socket != channel.stream().fd()) ::shutdown(socket, SHUT_RDWR);
      }
      apply_identity(request.as<Identity>());
      docker_.resume(docker::Service::After::restore);
    } else {
      throw Error(Code::failed_precondition,
                  "this sandbox was started by an older SPACE, which lacks that call")
          .with_errno(ENOSYS);
    }
    return channel.finish(Ok{});
  }

  Kernel kernel_;
  std::set<int> call_sockets_;
  Profile profile_{kernel_};
  Workload workload_;
  Reaper reaper_;
  TaskGroup tasks_;
  AwakeClock clock_{tasks_};
  AgentContext context_{profile_, workload_, reaper_, tasks_, clock_};
  ProcessTable processes_{context_};
  docker::Service docker_{kernel_, processes_, tasks_};
  FileService files_{profile_};
  WatchService watches_{profile_, tasks_};
  ChangeTracker changes_{profile_, tasks_};
};

}  // namespace

Task<> run_agent(Executor executor, Kernel kernel) {
  Agent agent{executor, kernel};
  co_await agent.run();
}

}  // namespace space::guest
