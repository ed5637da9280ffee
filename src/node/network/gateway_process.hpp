#pragma once

#include "gateway/messages.hpp"
#include "protocol/channel.hpp"
#include "runtime/host/engine_process.hpp"

namespace space::node {

// Starts one process of the egress gateway when it is first needed, and sends it requests. A
// gateway that does not answer is killed. The sandboxes then have no network until they are
// attached to the next gateway.
class GatewayProcess {
 public:
  GatewayProcess(gateway::Settings settings, int64_t number)
      : settings_(std::move(settings)), number_(number) {}

  // Sends a request, and returns the reply.
  // Only a request to attach starts a gateway. Any other gets an empty reply if none is running.
  // The exchange finishes even if the caller is cancelled, so that the channel stays in sync.
  Task<gateway::Report> ask(gateway::Request request, gateway::Attachments files = {});
  // Waits until a gateway has been started and has then exited.
  Task<> until_lost();
  Task<> stop();

 private:
  struct Running {
    runtime::EngineProcess process;
    protocol::Channel channel;
    Fd sockets;
  };

  Task<> exchange(const gateway::Request& request, const gateway::Attachments& files,
                  gateway::Report& report);
  static Task<gateway::Report> round_trip(Running& gateway, gateway::Request request);

  gateway::Settings settings_;
  int64_t number_;
  std::shared_ptr<Running> running_;
  Notifier started_;
  Semaphore turn_{1};
};

}  // namespace space::node
