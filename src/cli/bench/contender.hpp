#pragma once

#include <memory>
#include <vector>

#include "server/options.hpp"

namespace space::cli {

// What every contender runs, in the image of `seed`.
inline const std::vector<std::string> kBenchCommand{"sh", "-c", "true"};

// One way to get a sandbox and run a command in it.
class Contender {
 public:
  explicit Contender(std::string name) : name_(std::move(name)) {}
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  const std::string& name() const { return name_; }

  virtual Task<> open() { co_return; }
  // Waits until all that it does ahead of time has been done, for `count` creates at once.
  virtual Task<> prepare(int64_t /*count*/) { co_return; }
  // From nothing to the exit of the first command.
  virtual Task<> create_and_run() = 0;
  // In the sandbox that was created last.
  virtual Task<> run() = 0;
  virtual Task<> remove_all() = 0;
  // Leaves nothing on the host, whatever has failed.
  virtual Task<> close() { return remove_all(); }

 private:
  std::string name_;
};

// How much a server does before a create comes.
enum class Prewarming : uint8_t { pool, spare_engines, none };

// Each keeps its files in `home`, and those that run `root` need it to stay mounted.
std::unique_ptr<Contender> own_server(const server::NodeOptions& node, Engine engine,
                                      Prewarming prewarming, const fs::path& home);
std::unique_ptr<Contender> bare_runsc(const fs::path& program, const fs::path& root,
                                      const fs::path& home);
// A VM cannot run a command without an agent, so this is the worker with no server around it.
std::unique_ptr<Contender> bare_vm(node::NodeCore& core, runtime::Runtime& runtime,
                                   const fs::path& home);
std::unique_ptr<Contender> podman(const fs::path& program, const fs::path& root,
                                  const fs::path& home);

// Runs a program to its end, adding its output to `log`. Throws if it fails.
Task<> execute(std::vector<std::string> argv, fs::path log);

}  // namespace space::cli
