// Pure functions that build the command line, configuration and API requests for Firecracker and
// its jailer. File names are relative to the jail's root.
#pragma once

#include "http/message.hpp"
#include "runtime/runtime.hpp"

namespace space::runtime::firecracker {

constexpr const char* kApiSocket = "api.sock";
constexpr const char* kConfigFile = "config.json";
// "loaded" is the snapshot that the machine was restored from, and "saved" the one being written.
constexpr const char* kLoadedState = "loaded.state";
constexpr const char* kLoadedMemory = "loaded.memory";
constexpr const char* kSavedState = "saved.state";
constexpr const char* kSavedMemory = "saved.memory";

struct Jail {
  SandboxId id;
  uid_t owner = 0;
  // The folder that holds both executables, the network namespace's file and the jail's root.
  fs::path base;

  fs::path jailer() const { return base / "bin/jailer"; }
  fs::path firecracker() const { return base / "bin/firecracker"; }
  fs::path network() const { return base / "network"; }
  // Returns the folder that the jailer will chroot into. The jailer dictates this path.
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

// Returns the version, such as "1.16.1", from the output of `program --version`. Throws if SPACE
// does not support that version.
std::string supported_version(const fs::path& program, std::string_view output);

}  // namespace space::runtime::firecracker
