#pragma once

#include "gateway/messages.hpp"
#include "protocol/channel.hpp"
#include "runtime/host/egress_listeners.hpp"
#include "runtime/host/engine_process.hpp"

namespace space::node {

// The server's end of its gateway, which is started when it is first needed. One that does not
// answer is killed, which closes every sandbox's network until they are attached to the next.
class GatewayProcess {
 public:
  explicit GatewayProcess(gateway::Settings settings) : settings_(std::move(settings)) {}

  // Cancelling the caller does not cut a request in two.
  Task<gateway::Report> ask(gateway::Request request,
                            std::optional<runtime::EgressListeners> listeners = {});
  Task<> until_lost();
  Task<> stop();

 private:
  struct Running {
    runtime::EngineProcess process;
    protocol::Channel channel;
    Fd sockets;
  };

  Task<> exchange(const gateway::Request& request,
                  const std::optional<runtime::EgressListeners>& listeners,
                  gateway::Report& report);
  static Task<gateway::Report> round_trip(Running& gateway, gateway::Request request);

  gateway::Settings settings_;
  std::shared_ptr<Running> running_;
  Notifier started_;
  Semaphore turn_{1};
};

}  // namespace space::node
