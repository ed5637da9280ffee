#pragma once

#include "cli/client/api_client.hpp"
#include "runtime/host/engine_process.hpp"
#include "server/options.hpp"

namespace space::cli {

// A `space up` that runs as our child, on a data folder and ports of its own. It reads none of the
// host's settings, which may name the real server's database and bucket.
class ChildServer {
 public:
  ChildServer(const server::NodeOptions& node, Engine engine, fs::path home,
              const std::vector<std::string>& more_flags);

  // Returns once it is ready. It can be called again after `kill`.
  Task<> start();
  // Ends the server as a crash would. Its sandboxes run on.
  Task<> kill();
  // Ends its sandboxes, and then the server.
  Task<> stop();

  ApiClient& api() { return api_.value(); }
  std::string log() const { return read_file_or_empty(home_ / "log"); }

 private:
  pid_t run(std::vector<std::string> arguments) const;

  fs::path home_;
  std::vector<std::string> up_;
  std::optional<runtime::EngineProcess> process_;
  std::optional<ApiClient> api_;
};

}  // namespace space::cli
