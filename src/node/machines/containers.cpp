#include "node/machines/containers.hpp"

#include <future>

#include "base/log.hpp"
#include "erofs/export.hpp"
#include "erofs/tree.hpp"
#include "node/machines/guest_command.hpp"
#include "node/machines/output_tail.hpp"
#include "oci/docker_archive.hpp"

namespace space::node {
namespace {

constexpr size_t kMaxContainers = 1000;
constexpr Duration kContainersTimeout = 6min;
constexpr Duration kLoadTimeout = 1h;

Task<std::vector<RestartedContainer>> collect_restarted(MachineTable& table, SandboxId id) {
  const auto guest = co_await table.call(id);
  co_await guest->send(protocol::AwaitContainers{});
  std::vector<protocol::RestartedContainer> answers;
  co_await guest->collect<protocol::Ok>(answers, kMaxContainers);
  std::vector<RestartedContainer> restarted;
  for (const auto& [name, error] : answers) {
    restarted.push_back({name.substr(0, 256)});
    if (!error.empty()) restarted.back().error = error.substr(0, kKiB);
  }
  co_return restarted;
}

Task<> keep_docker_output(std::string& tail, protocol::Output output) {
  add_output_tail(tail, output.data);
  co_return;
}

}  // namespace

Task<> await_containers(MachineTable& table, SandboxId id, bool is_required) {
  const std::shared_ptr<Machine> machine = table.machine(id);
  machine->restarted_containers.clear();
  try {
    machine->restarted_containers = co_await with_deadline(
        kContainersTimeout, "starting Docker and its containers", collect_restarted(table, id));
  } catch (const Error& error) {
    if (is_required) throw;
    log::warn(id, " goes on without its containers: ", quote(error.what()));
  }
}

Task<> stop_containers(MachineTable& table, SandboxId id) {
  const auto guest = co_await table.call(id);
  co_await with_deadline(kContainersTimeout, "stopping the sandbox's containers",
                         guest->ask(protocol::StopContainers{}));
}

bool has_docker_daemon(const Image& image) {
  const Fd file = open_file(image.file, O_RDONLY);
  erofs::Image content{file, {}};
  erofs::Tree tree{content};
  const std::string path =
      cat(image.env.contains("PATH") ? image.env.at("PATH") : "", ':', kStandardPath);
  return std::ranges::any_of(split(path, ':'), [&](std::string_view folder) {
    return tree.contains(cat(folder, "/dockerd"));
  });
}

Task<> load_into_docker(MachineTable& table, SandboxId id, fs::path image, ImageConfig config,
                        std::string name) {
  // The archive is written as the guest reads it, so it takes no room on the node. The writer has a
  // thread of its own, since the pool's threads may all be waiting to read such pipes.
  Pipe pipe = make_pipe();
  ::fcntl(pipe.write.get(), F_SETPIPE_SZ, kMiB);
  std::future<void> writing =
      std::async(std::launch::async, [&, out = std::move(pipe.write)]() mutable {
        const Fd archive = std::move(out);
        const Fd file = open_file(image, O_RDONLY);
        oci::write_docker_archive(archive.get(), name, config,
                                  [&](const tar::Sink& sink) { erofs::export_as_tar(file, sink); });
      });
  std::string output;
  std::optional<protocol::Exited> exit;
  const OutputHandler handle = [&](protocol::Output piece) {
    return keep_docker_output(output, piece);
  };
  protocol::ProcessSpec spec{.argv = {"docker", "--host=unix:///var/run/docker.sock", "load", "-q"},
                             .user = "root",
                             .timeout_us = kLoadTimeout.count()};
  // Closing the pipe ends a writer whose reader has given up.
  co_await finally(
      store_result(run_in_guest(table, id, std::move(spec), handle, pipe.read.get()), exit),
      offload([&] {
        pipe.read = Fd{};
        writing.wait();
      }));
  try {
    writing.get();
  } catch (const Error& error) {
    if (error.system_errno() != EPIPE) throw;
  }
  // With containerd's store, a layer that cannot be unpacked is reported, but is no failure.
  if (exit.value().cause != protocol::Cause::exit || exit->exit_code != 0 ||
      output.find("Error unpacking") != std::string::npos)
    throw Error(Code::failed_precondition, "`docker load` failed: ", trim(output));
}

}  // namespace space::node
