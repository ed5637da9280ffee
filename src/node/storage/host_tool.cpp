#include "node/storage/host_tool.hpp"

#include <sys/mount.h>

#include <algorithm>
#include <csignal>

#include "base/stream.hpp"
#include "node/machines/output_tail.hpp"
#include "runtime/host/engine_process.hpp"
#include "runtime/host/mounts.hpp"

namespace space::node {

namespace {

Task<> follow_tool(runtime::EngineProcess& process, Stream& output,
                   const std::function<void(std::string_view)>& show, std::string& tail) {
  for (ReadBuffer buffer; co_await buffer.fill(output); buffer.consume(buffer.data().size())) {
    if (show) show(buffer.data());
    add_output_tail(tail, buffer.data());
  }
  co_await process.until_ended();
}

// Ends the tool's process group. SIGTERM comes first, so that a script can clean up.
Task<> end_tool(runtime::EngineProcess& process) {
  ::kill(-process.pid(), SIGTERM);
  co_await finishes_within(5s, process.until_ended());
  ::kill(-process.pid(), SIGKILL);
  co_await process.until_ended();
  process.collect();
}

pid_t spawn_tool(const SpawnOptions& launch, int64_t private_tmp_bytes) {
  if (private_tmp_bytes == 0) return spawn(launch);
  pid_t pid = 0;
  runtime::in_private_mounts([&] {
    check(::mount("tmpfs", "/tmp", "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC,
                  cat("size=", private_tmp_bytes).c_str()),
          "mount a private /tmp");
    pid = spawn(launch);
  });
  return pid;
}

}  // namespace

Task<> run(HostTool tool, std::function<void(std::string_view)> show) {
  const std::string name = fs::path{tool.argv.at(0)}.filename();
  const auto program = find_program(tool.argv[0]);
  if (!program)
    throw Error(Code::failed_precondition, name, " is not installed: run `sudo scripts/setup`");
  tool.argv[0] = *program;
  Pipe pipe = make_pipe();
  SpawnOptions launch{.argv = tool.argv,
                      .env = tool.env,
                      .fds = {-1, pipe.write.get(), pipe.write.get()},
                      .user = tool.user};
  launch.fds.insert(launch.fds.end(), tool.extra_fds.begin(), tool.extra_fds.end());
  const pid_t pid = co_await offload([&] { return spawn_tool(launch, tool.private_tmp_bytes); });
  pipe.write = Fd{};
  runtime::EngineProcess process{pid};
  Stream output{std::move(pipe.read)};
  std::string tail;
  co_await on_failure(follow_tool(process, output, show, tail), end_tool(process));
  const std::optional<int> status = process.exit_status();
  const std::string ending = process.collect();
  if (status && *status <= tool.highest_good_status) co_return;
  throw Error(Code::failed_precondition, name, ' ', ending, ": ", trim(tail));
}

}  // namespace space::node
