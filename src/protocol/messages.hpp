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
// The agent's own folder in the guest, which is in memory, and its program there.
constexpr const char* kAgentFolder = "/.space";
constexpr const char* kAgentPath = "/.space/space-guest";

// Returns the path in the guest of the file `name` in the agent's folder.
inline std::string agent_file(const char* name) { return std::string{kAgentFolder} + '/' + name; }

// A stream with nothing to say sends a Heartbeat this often.
constexpr Duration kHeartbeatInterval = 5s;

struct Hello {
  static constexpr uint8_t kType = 1;
  std::string secret;
};

struct Ok {
  static constexpr uint8_t kType = 2;
  std::string remark;  // Empty, unless the request says otherwise.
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

struct App {
  std::string name;
  std::vector<std::string> argv;
  std::vector<Variable> env;
  std::string cwd;
  std::string user;
};

// The process id under which an app's output is kept.
inline std::string app_process_id(const std::string& name) { return "app_" + name; }

struct Mount {
  std::string label;  // Of the volume's file system.
  std::string path;
  bool read_only = false;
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
  uint64_t output_bytes_per_process = 0;
  std::string entropy;       // For the kernel, whose own is shared with every copy of a snapshot.
  std::string trust_anchor;  // The root certificate under which the gateway intercepts TLS, as PEM.
  std::string workdir;       // Empty: the user's home.
  std::vector<App> apps;     // These two count only at a boot.
  std::vector<Mount> mounts;
  uint32_t cpus = 0;
  bool only_inspects = false;  // The agent adds nothing to the disk.
};

// Flushes the guest's file systems. Answered by Ok.
struct Sync {
  static constexpr uint8_t kType = 6;
};

struct WindowSize {
  uint16_t cols = 0;
  uint16_t rows = 0;
};

struct ProcessSpec {
  std::vector<std::string> argv;
  std::vector<Variable> env;
  std::string cwd;   // Empty: the working folder.
  std::string user;  // Empty: the sandbox's user.
  int64_t timeout_us = 0;
  bool open_input = false;
  std::optional<WindowSize> terminal;
  std::string output_file;  // Gets a copy of all output.
  bool without_sandbox_env = false;
  bool waits_for_output = false;  // It counts as ended only once its children have closed that too.
  std::string note;               // The host's own, which it gets back in ProcessInfo.
  bool cwd_is_from_home = false;  // A relative `cwd` starts there, and not at the working folder.
  bool prefers_bash = false;      // It runs in place of argv[0], if the guest has it.
};

// Follows a process, first starting it if there is a spec and the id is new. Answered by Attached,
// then Output and Heartbeat, then Exited.
struct Attach {
  static constexpr uint8_t kType = 7;
  std::string process_id;
  std::optional<ProcessSpec> spec;
  uint64_t offset = 0;    // Into standard output and error together, in the order they were read.
  bool from_now = false;  // In place of an offset.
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

// The last is the host's own conclusion: no guest sends it.
enum class Cause : uint8_t { exit, signal, timeout, out_of_memory, sandbox_stopped };

struct Exited {
  static constexpr uint8_t kType = 10;
  Cause cause = Cause::exit;
  uint8_t exit_code = 0;  // Meaningful if there is no signal.
  uint8_t signal = 0;
  int64_t unix_time_us = 0;
  std::string output_file_error;  // Why that file is not complete.
};

enum class Action : uint8_t { signal, resize, hang_up, signal_leader };

// Answered by Ok. SIGKILL goes to the whole tree, and any other signal to the process's group.
struct Control {
  static constexpr uint8_t kType = 11;
  std::string process_id;
  Action action = Action::signal;
  int32_t signal = 0;
  WindowSize size;
};

// Then any number of Data, and perhaps an Ok to end the input. Each is answered by Ok once the
// process can read it.
struct OpenInput {
  static constexpr uint8_t kType = 12;
  std::string process_id;
  // A writer numbers what it sends from 1, across its calls. A repeat of the last is not delivered.
  std::string writer;
  uint64_t first_number = 0;
};

constexpr size_t kDataBytes = size_t{512} * 1024;  // What a sender puts in one Data, at most.

struct Data {
  static constexpr uint8_t kType = 13;
  std::string_view bytes;
};

constexpr size_t kMaxProcesses = 1024;  // In one answer.

// Answered by a ProcessInfo for the one named, or for each that runs, then Ok.
struct ListProcesses {
  static constexpr uint8_t kType = 14;
  std::optional<std::string> process_id;
  bool include_ended = false;
};

struct ProcessInfo {
  static constexpr uint8_t kType = 15;
  std::string process_id;
  int32_t pid = 0;
  std::vector<std::string> argv;  // Only its start, if it is very long.
  std::string cwd;
  std::string user;
  std::optional<Exited> outcome;
  std::string note;
  bool has_terminal = false;
};

// Answered by Ok, after which the connection is the raw bytes of one to that port of the guest.
struct Dial {
  static constexpr uint8_t kType = 16;
  uint16_t port = 0;
};

// The guest is about to be frozen, which ends every call. A process that is being followed keeps
// its output until its reader is back, or the guest has run for a while, and timeouts stop
// counting. Answered by Ok, whose remark says why a snapshot taken now could not be restored, if
// so.
struct PrepareFreeze {
  static constexpr uint8_t kType = 17;
};

// The guest runs again after a freeze, during which its clock may have stood still. Answered by Ok.
struct SetClock {
  static constexpr uint8_t kType = 18;
  int64_t unix_time_us = 0;
};

// Types 50 and 51 are taken: older agents know them.

}  // namespace space::protocol
