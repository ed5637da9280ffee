// What host and guest say to each other. Each call is one TCP connection, opened by the host:
// Hello, a request, then the answers. So each stream has the kernel's flow control to itself, and
// none can hold up another. Any answer may be a Failure instead.
//
// Type numbers are never reused, and fields are only added at the end (see codec.hpp).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace space::protocol {

// Every sandbox has the same addresses, on a link of its own, so a snapshot restores anywhere.
constexpr const char* kGuestIp = "169.254.0.21";
constexpr const char* kHostIp = "169.254.0.22";
constexpr int kLinkPrefixBits = 30;
// The guest listens on this port. The host does too, but only until a booting guest has called.
constexpr uint16_t kAgentPort = 997;
// Where the guest finds its own program.
constexpr const char* kAgentPath = "/.space/space-guest";

// A stream with nothing to say sends a Heartbeat this often.
constexpr Duration kHeartbeatInterval = 5s;

struct Hello {
  static constexpr uint8_t kType = 1;
  std::string secret;
};

struct Ok {
  static constexpr uint8_t kType = 2;
};

struct Failure {
  static constexpr uint8_t kType = 3;
  int32_t error_number = 0;
  std::string message;
};

struct Heartbeat {
  static constexpr uint8_t kType = 4;
};

struct Variable {
  std::string name;
  std::string value;
};

// Makes a guest into one particular sandbox. A booting guest dials the host to get it, which tells
// the host that it is up without any polling; a restored one gets it as a call. Answered by Ok.
struct Identity {
  static constexpr uint8_t kType = 5;
  std::string secret;
  std::string host_name;
  int64_t unix_time_us = 0;
  std::string user;
  std::vector<Variable> env;
  uint32_t process_limit = 0;
};

// Flushes the guest's file systems. Answered by Ok.
struct Sync {
  static constexpr uint8_t kType = 6;
};

struct ProcessSpec {
  std::vector<std::string> argv;
  std::vector<Variable> env;
  std::string cwd;   // Empty: the user's home.
  std::string user;  // Empty: the sandbox's user.
  int64_t timeout_us = 0;
};

// Follows a process, first starting it if there is a spec and the id is new. Answered by Attached,
// then Output and Heartbeat, then Exited.
struct Attach {
  static constexpr uint8_t kType = 7;
  std::string process_id;
  std::optional<ProcessSpec> spec;
  uint64_t offset = 0;  // Into standard output and error together, in the order they were read.
};

struct Attached {
  static constexpr uint8_t kType = 8;
  int32_t pid = 0;
  // Where the output will start. The oldest byte kept, if the offset asked for is not in the log.
  uint64_t offset = 0;
};

enum class Source : uint8_t { out, err };

struct Output {
  static constexpr uint8_t kType = 9;
  Source source = Source::out;
  std::string_view data;
};

enum class Cause : uint8_t { exit, signal, timeout, out_of_memory };

struct Exited {
  static constexpr uint8_t kType = 10;
  Cause cause = Cause::exit;
  uint8_t exit_code = 0;  // Meaningful if there is no signal.
  uint8_t signal = 0;
  int64_t unix_time_us = 0;
};

}  // namespace space::protocol
