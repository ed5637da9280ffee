#include "cli/client/child_server.hpp"

#include <csignal>

#include "base/subprocess.hpp"

namespace space::cli {

ChildServer::ChildServer(const server::NodeOptions& node, Engine engine, fs::path home,
                         const std::vector<std::string>& more_flags)
    : home_(std::move(home)),
      up_{"up",
          "--runtime",
          name_of(engine),
          "--listen=127.0.0.1:0",
          "--data-plane-listen=127.0.0.1:0",
          "--seed-pool=0",
          "--system-dir",
          node.node.system_dir,
          cat("--boot-timeout=", node.node.boot_timeout / 1s, 's'),
          cat("--kvm-probe-timeout=", std::max<int64_t>(node.engines.kvm_probe_timeout / 1s, 1),
              's')} {
  up_.insert(up_.end(), more_flags.begin(), more_flags.end());
  const auto& [firecracker, runsc, qemu, probe_limit, allows_emulation] = node.engines;
  if (allows_emulation) up_.emplace_back("--allow-emulation");
  for (const auto& [flag, path] :
       {std::pair{"--firecracker=", firecracker}, {"--runsc=", runsc}, {"--qemu=", qemu}}) {
    if (!path.empty()) up_.push_back(cat(flag, path));
  }
}

pid_t ChildServer::run(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), fs::canonical("/proc/self/exe"));
  arguments.push_back(cat("--data-dir=", home_));
  const Fd output = open_file(home_ / "log", O_WRONLY | O_CREAT | O_APPEND);
  const char* path = std::getenv("PATH");
  return spawn(
      {.argv = std::move(arguments),
       .env = {"SPACE_CONFIG=/dev/null", cat("PATH=", path == nullptr ? kStandardPath : path)},
       .fds = {-1, output.get(), output.get()}});
}

Task<> ChildServer::start() {
  make_folder(home_, 0700);
  const size_t earlier = log().size();
  process_.emplace(run(up_));
  while (log().find("ready on", earlier) == std::string::npos) {
    if (process_->has_ended())
      throw Error(Code::internal, "the server did not start: ", trim(log().substr(earlier)));
    co_await sleep_for(50ms);
  }
  api_.emplace(ClientOptions{.data_dir = home_});
}

Task<> ChildServer::kill() {
  runtime::EngineProcess& process = process_.value();
  if (!process.has_ended()) ::kill(process.pid(), SIGKILL);
  co_await process.until_ended();
  process.collect();
}

Task<> ChildServer::stop() {
  if (!process_) co_return;
  runtime::EngineProcess down{run({"down", "--stop"})};
  co_await down.until_ended();
  const bool has_stopped = down.exit_status() == 0;
  down.collect();
  if (has_stopped) co_await process_->until_ended();
  co_await kill();
  if (!has_stopped) throw Error(Code::internal, "the server did not stop: ", trim(log()));
}

}  // namespace space::cli
