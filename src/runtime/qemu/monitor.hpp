#pragma once

#include "base/json.hpp"
#include "base/stream.hpp"

namespace space::runtime {

// One connection to QEMU's control socket, which speaks the QEMU Machine Protocol (QMP). A guest
// may have compromised QEMU, so replies have a size limit, and the caller must set a timeout.
class Monitor {
 public:
  static constexpr const char* kSocket = "monitor.sock";

  explicit Monitor(Stream stream) : stream_(std::move(stream)) {}
  static Task<Monitor> open(pid_t engine);

  // Runs a QMP command and returns its result. Throws if QEMU reports an error.
  Task<json::value> run(const char* command, json::object arguments = {});
  // Returns the state of a paused VM's devices. The guest's memory is not included.
  Task<std::string> save_devices();
  // Loads such a state into a QEMU that was started with "-incoming defer".
  Task<> load_devices(std::string state);

 private:
  // Runs "migrate" or "migrate-incoming" on one end of a pipe, and waits until that is complete.
  Task<> migrate(const char* command, Fd pipe_end);
  Task<json::value> read_reply(const char* command);
  Task<json::object> next_message();

  Stream stream_;
  ReadBuffer buffer_;
  std::string migration_status_;  // From QEMU's latest MIGRATION event.
};

}  // namespace space::runtime
