#include "guest/agent.hpp"

#include "base/socket.hpp"
#include "guest/process_table.hpp"
#include "guest/sudo.hpp"

namespace space::guest {
namespace {

using protocol::Channel;

constexpr size_t kMostCalls = 4096;
constexpr Duration kHelloLimit = 30s;

class Agent {
 public:
  Agent(const Executor& executor, Kernel kernel) : workload_(kernel), tasks_(executor) {}

  Task<> run() {
    Listener listener{Address::of_ip(protocol::kGuestIp, protocol::kAgentPort)};
    tasks_.spawn("reaper", reaper_.run());
    tasks_.spawn("guard", workload_.guard());
    tasks_.spawn("sudo", serve_sudo(system_));
    co_await announce();
    co_await serve_connections(listener, kMostCalls,
                               [this](Stream stream) { return serve(std::move(stream)); });
  }

 private:
  Task<> announce() {
    const Address host = Address::of_ip(protocol::kHostIp, protocol::kAgentPort);
    Channel channel{co_await connect(host)};
    become(co_await channel.expect<protocol::Identity>());
    co_await channel.send(protocol::Ok{});
  }

  void become(protocol::Identity identity) {
    workload_.limit_processes(identity.process_limit);
    profile_.become(std::move(identity));
  }

  Task<> serve(Stream stream) {
    Channel channel{std::move(stream)};
    co_await protocol::report_failure(channel, answer(channel));
  }

  Task<> answer(Channel& channel) {
    // The sandbox's own processes can reach this port too.
    channel.stream().limit_reads(kHelloLimit);
    const auto hello = co_await channel.expect<protocol::Hello>();
    if (!profile_.accepts(hello.secret)) co_return;
    const protocol::Frame request = co_await channel.receive();
    channel.stream().limit_reads(std::nullopt);

    switch (request.type) {
      case protocol::Attach::kType:
        co_return co_await processes_.attach(channel, request.as<protocol::Attach>());
      case protocol::Identity::kType:
        become(request.as<protocol::Identity>());
        break;
      case protocol::Sync::kType:
        ::sync();
        break;
      default:
        throw Error(Code::failed_precondition,
                    "this sandbox was started by an older SPACE, which lacks that call")
            .with_errno(ENOSYS);
    }
    co_await channel.send(protocol::Ok{});
  }

  Profile profile_;
  Workload workload_;
  Reaper reaper_;
  TaskGroup tasks_;
  System system_{profile_, workload_, reaper_, tasks_};
  ProcessTable processes_{system_};
};

}  // namespace

Task<> run_agent(Executor executor, Kernel kernel) {
  Agent agent{executor, kernel};
  co_await agent.run();
}

}  // namespace space::guest
