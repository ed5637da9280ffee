#pragma once

#include <memory>
#include <vector>

#include "server/options.hpp"

namespace space::cli {

// The command that every contender runs, in the image of the template `seed`.
inline const std::vector<std::string> kBenchCommand{"sh", "-c", "true"};

// Returns the command that runs one of the workloads in workloads.py, and writes the times that it
// prints to kWorkloadTimes.
std::vector<std::string> workload_command(std::string name, int64_t size);
constexpr const char* kWorkloadTimes = "/tmp/times";

// One of the things that the benchmark compares: a way to create a sandbox and run a command in it.
class Contender {
 public:
  explicit Contender(std::string name) : name_(std::move(name)) {}
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  const std::string& name() const { return name_; }

  virtual Task<> open() { co_return; }
  // Waits until any prewarming, such as filling a pool, is ready for `count` concurrent creates.
  virtual Task<> prepare(int64_t /*count*/) { co_return; }
  // Creates a sandbox, runs the command in it, and returns when the command has exited.
  virtual Task<> create_and_run() = 0;
  // Runs the command again, in the sandbox that was created last. The podman contender throws,
  // because its container ends with the first command.
  virtual Task<> run() = 0;
  // Runs a `workload_command` in the sandbox that was created last, and returns its times as text.
  virtual Task<std::string> run_workload(std::vector<std::string> /*argv*/) {
    throw Error(Code::internal, name_, " runs no workloads");
  }
  virtual Task<> remove_all() = 0;
  // Removes everything that the contender put on the host, even after a failure.
  virtual Task<> close() { return remove_all(); }

 private:
  std::string name_;
};

// What a server prepares before a create request arrives.
enum class Prewarming : uint8_t { pool, spare_engines, none };

// These functions make the contenders. Each keeps its files in `home`. `root` is the mounted seed
// image, and must stay mounted while the contender is in use.
std::unique_ptr<Contender> own_server(const server::NodeOptions& node, Engine engine,
                                      Prewarming prewarming, const fs::path& home);
std::unique_ptr<Contender> bare_runsc(const fs::path& program, const fs::path& root,
                                      const fs::path& home);
// The baseline for VM engines. A VM cannot run a command without a guest agent, so this uses the
// node's own code directly, with no server around it.
std::unique_ptr<Contender> bare_vm(node::NodeCore& core, runtime::Runtime& runtime);
std::unique_ptr<Contender> podman(const fs::path& program, const fs::path& root,
                                  const fs::path& home);
// The baseline for workloads: the host's own kernel and file system, with the image's programs.
std::unique_ptr<Contender> host_in_chroot(const fs::path& root, const fs::path& home);

// Runs a program until it exits, appending its output to `log`. Throws if it fails.
Task<> execute(std::vector<std::string> argv, fs::path log);

}  // namespace space::cli
