// Everything that we say to Firecracker and its jailer, as pure functions. Paths are in the jail.
#pragma once

#include "http/message.hpp"
#include "runtime/runtime.hpp"

namespace space::runtime::firecracker {

constexpr const char* kApiSocket = "api.sock";
constexpr const char* kConfigFile = "config.json";
// The snapshot that a machine was restored from, and the one that it is writing.
constexpr const char* kLoadedState = "loaded.state";
constexpr const char* kLoadedMemory = "loaded.memory";
constexpr const char* kSavedState = "saved.state";
constexpr const char* kSavedMemory = "saved.memory";

struct Jail {
  SandboxId id;
  uid_t owner = 0;
  fs::path base;  // Holds the two programs, the network namespace and the jail itself.

  fs::path jailer() const { return base / "bin/jailer"; }
  fs::path firecracker() const { return base / "bin/firecracker"; }
  fs::path network() const { return base / "network"; }
  // Where the jailer will look for it.
  fs::path root() const;
};

enum class Start : uint8_t { boot, wait_for_snapshot };

std::vector<std::string> command_line(const Jail& jail, Start start);
json::value configuration(const Size& size, const Throttle& throttle,
                          const std::vector<Drive>& volumes = {});

http::Request pause_request();
http::Request resume_request();
http::Request save_request(SnapshotKind kind);
http::Request load_request();

// "1.16.1" from what `--version` prints. Throws, naming `program`, if that is outside our range.
std::string supported_version(const fs::path& program, std::string_view output);

}  // namespace space::runtime::firecracker
