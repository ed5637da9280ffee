#pragma once

#include "base/json.hpp"
#include "base/stream.hpp"

namespace space::runtime {

// One conversation with QEMU's machine protocol, QMP. A guest may have taken QEMU over, so its
// answers have a size limit; the caller sets one on time.
class Monitor {
 public:
  static constexpr const char* kSocket = "monitor.sock";

  explicit Monitor(Stream stream) : stream_(std::move(stream)) {}
  static Task<Monitor> open(pid_t engine);

  // Returns the command's result, or throws its error.
  Task<json::value> run(const char* command, json::object arguments = {});
  // Saves or loads the state of the devices, without the guest's memory, to its end.
  Task<> migrate(const char* command, const Fd& file);

 private:
  Task<json::value> read_reply(const char* command);
  Task<json::object> next_message();

  Stream stream_;
  ReadBuffer buffer_;
  std::string migration_status_;  // The status that QEMU last announced.
};

}  // namespace space::runtime
