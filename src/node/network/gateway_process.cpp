#include "node/network/gateway_process.hpp"

#include "base/log.hpp"
#include "base/socket.hpp"
#include "base/subprocess.hpp"
#include "telemetry/logs.hpp"

namespace space::node {
namespace {

constexpr Duration kAnswerTimeout = 30s;

std::pair<Fd, Fd> socket_pair(int type) {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "create a socket pair");
  return {Fd{ends[0]}, Fd{ends[1]}};
}

}  // namespace

Task<gateway::Report> GatewayProcess::ask(gateway::Request request, gateway::Attachments files) {
  for (const auto& [kind, file] : files) request.attachments.push_back(kind);
  const Semaphore::Permit turn = co_await turn_.acquire();
  gateway::Report report;
  if (running_ || request.verb == gateway::Verb::attach)
    co_await finally(yield(), exchange(request, files, report));
  co_return report;
}

Task<> GatewayProcess::exchange(const gateway::Request& request, const gateway::Attachments& files,
                                gateway::Report& report) {
  const bool is_new = !running_;
  if (is_new) {
    auto [control, their_control] = socket_pair(SOCK_STREAM);
    auto [sockets, their_sockets] = socket_pair(SOCK_SEQPACKET);
    SpawnOptions launch{.argv = {"/proc/self/exe", "gateway"},
                        .fds = {-1, -1, STDERR_FILENO, their_control.get(), their_sockets.get()},
                        .no_new_privileges = true};
    if (telemetry::logs_are_json()) launch.argv.emplace_back("--log-format=json");
    for (const char* name : {"SSL_CERT_FILE", "SSL_CERT_DIR"}) {
      if (const char* path = std::getenv(name); path != nullptr && *path != '\0')
        launch.env.push_back(cat(name, '=', fs::absolute(path)));
    }
    running_ = std::make_shared<Running>(runtime::EngineProcess{spawn(launch)},
                                         protocol::Channel{Stream{std::move(control)}},
                                         std::move(sockets));
    started_.notify_all();
  }
  const std::shared_ptr<Running> gateway = running_;
  try {
    gateway::Request configure{
        .verb = gateway::Verb::configure, .settings = settings_, .process_number = number_};
    if (is_new) co_await round_trip(*gateway, std::move(configure));
    for (const auto& [kind, file] : files) send_descriptor(gateway->sockets.get(), "s", file.get());
    report = co_await round_trip(*gateway, request);
  } catch (...) {
    const Error error = Error::from();
    // EINVAL means that the gateway is healthy, and has only refused this request.
    if (error.system_errno() == EINVAL) throw;
    gateway->process.kill();
    throw Error(Code::unavailable, "the gateway failed: ", error.what());
  }
}

Task<gateway::Report> GatewayProcess::round_trip(Running& gateway, gateway::Request request) {
  const std::string text = to_text(to_json(request));

  gateway.channel.stream().set_read_timeout(kAnswerTimeout);
  gateway.channel.stream().set_write_timeout(kAnswerTimeout);
  co_await gateway.channel.send_data(text);
  const auto answer = co_await gateway.channel.expect<protocol::Data>();
  co_return from_json<gateway::Report>(parse_json(answer.bytes, "the gateway's answer"));
}

Task<> GatewayProcess::until_lost() {
  co_await started_.until([this] { return running_ != nullptr; });
  co_await running_->process.until_ended();
  log::warn("the gateway ", std::exchange(running_, nullptr)->process.collect());
}

Task<> GatewayProcess::stop() {
  if (!running_) co_return;
  running_->process.kill();
  co_await running_->process.until_ended();
  std::exchange(running_, nullptr)->process.collect();
}

}  // namespace space::node
