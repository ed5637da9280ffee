// The messages between the host and the agent inside a guest. A TCP connection carries one call at
// a time. The host opens it and sends Hello. For each call, the host sends one request, and the
// agent sends the replies. With a connection for each call in progress, TCP provides the flow
// control, and a stalled call cannot block another. The agent may send a Failure in place of any
// reply, which ends the connection.
//
// Old agents keep running after an upgrade, so never reuse a type number, and add fields only at
// the end of a struct (see codec.hpp).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace space::protocol {

// Every sandbox has its own network link with these same addresses, so a snapshot can be restored
// anywhere without reconfiguring the guest.
constexpr const char* kGuestIp = "169.254.0.21";
constexpr const char* kHostIp = "169.254.0.22";
constexpr int kLinkPrefixBits = 30;
// The agent listens on this port. The host also listens on it during a boot, until the agent has
// connected to fetch its Identity.
constexpr uint16_t kAgentPort = 997;
// The agent connects to the host from this port. That connection is kept, so a random port could be
// one that a user's server needs.
constexpr uint16_t kAgentSourcePort = 996;
// The agent's private folder in the guest, which is a tmpfs, and the agent's executable in it.
constexpr const char* kAgentFolder = "/.space";
constexpr const char* kAgentPath = "/.space/space-guest";

// Returns the path in the guest of the file `name` in the agent's folder.
inline std::string agent_file(const char* name) { return std::string{kAgentFolder} + '/' + name; }

// The agent sends a Heartbeat this often while the host waits for a slow reply, for output or for
// file events. It sends none on a Dial.
constexpr Duration kHeartbeatInterval = 5s;

// The first message on a connection that the host opens. The secret keeps out the sandbox's own
// processes, which can also connect to the agent's port.
struct Hello {
  static constexpr uint8_t kType = 1;
  std::string secret;
};

struct Ok {
  static constexpr uint8_t kType = 2;
  std::string remark;  // Empty, except in the replies to PrepareFreeze and SetTrust.
  // In the first reply to ReadFile: how many bytes will follow, if that is known. See also List.
  std::optional<uint64_t> length;
};

// Follows a call's last reply, in the same write, and says that the connection can take another
// call. The agent of SPACE 0.1 never sends it, so its connections are not reused.
struct Ready {
  static constexpr uint8_t kType = 19;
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

// A long-running program of the template. The agent starts it at boot and restarts it on exit.
struct App {
  std::string name;
  std::vector<std::string> argv;
  std::vector<Variable> env;
  std::string cwd;
  std::string user;
};

// Returns the process id under which the agent records an app and its output.
inline std::string app_process_id(const std::string& name) { return "app_" + name; }

struct Mount {
  std::string label;  // The ext4 label, by which a VM finds the volume's block device.
  std::string path;
  bool read_only = false;
};

// Tells a guest which sandbox it is. A booting guest connects to the host to fetch this message, so
// the host learns that the guest is up without polling. A guest that was restored from a snapshot,
// or taken from a pool, receives it as an ordinary call. The reply is Ok.
struct Identity {
  static constexpr uint8_t kType = 5;
  std::string secret;
  std::string host_name;
  int64_t unix_time_us = 0;
  std::string user;
  std::vector<Variable> env;
  uint32_t process_limit = 0;
  uint64_t output_bytes_per_process = 0;
  // Reseeds the kernel's random generator, whose state is the same in every copy of a snapshot.
  std::string entropy;
  std::string trust_anchor;  // The PEM root certificate that the gateway uses to intercept TLS.
  std::string workdir;       // If empty, the user's home.
  std::vector<App> apps;  // `apps` and `mounts` are used only at boot, and ignored after a restore.
  std::vector<Mount> mounts;
  uint32_t cpus = 0;
  // The guest is booted only to read or place files, so the agent must not add any of its own.
  bool only_inspects = false;
  bool runs_containers = false;  // The agent starts the image's Docker daemon, before the apps.
};

// Flushes the guest's file systems to disk. The reply is Ok.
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
  std::string cwd;   // If empty, the sandbox's working folder.
  std::string user;  // If empty, the sandbox's default user.
  int64_t timeout_us = 0;
  bool open_input = false;
  std::optional<WindowSize> terminal;
  std::string output_file;  // If set, the path of a guest file that receives a copy of all output.
  bool without_sandbox_env = false;
  // Delays reporting the exit until the process's children have also closed stdout and stderr. This
  // does not apply with a terminal, or after a signal or a timeout.
  bool waits_for_output = false;
  std::string note;  // Opaque data that the agent returns to the host in ProcessInfo.
  // A relative `cwd` starts at the user's home instead of the working folder.
  bool cwd_is_from_home = false;
  bool prefers_bash = false;  // Runs bash in place of argv[0], if the guest has bash.
  // Fails if the user may not enter `cwd`. Otherwise the process starts there, as under Docker.
  bool checks_cwd_access = false;
};

// Streams a process's output. If `spec` is set and no process has this id, starts the process
// first. The reply is Attached, then any number of Output and Heartbeat, then Exited.
struct Attach {
  static constexpr uint8_t kType = 7;
  std::string process_id;
  std::optional<ProcessSpec> spec;
  // The byte at which to start. Offsets count stdout and stderr together, in the order in which the
  // agent read them.
  uint64_t offset = 0;
  bool from_now = false;  // Ignores `offset`, and sends only new output.
};

struct Attached {
  static constexpr uint8_t kType = 8;
  int32_t pid = 0;
  // The offset at which the output will start. If the requested offset is not in the log, this is
  // the offset of the oldest byte that is.
  uint64_t offset = 0;
  std::string cwd;
  std::string user;
};

enum class Source : uint8_t { out, err };

struct Output {
  static constexpr uint8_t kType = 9;
  Source source = Source::out;
  std::string_view data;
};

// Why a process ended. Only the host sets `sandbox_stopped`; no guest sends it.
enum class Cause : uint8_t { exit, signal, timeout, out_of_memory, sandbox_stopped };

struct Exited {
  static constexpr uint8_t kType = 10;
  Cause cause = Cause::exit;
  uint8_t exit_code = 0;  // Valid only if `signal` is 0.
  uint8_t signal = 0;
  int64_t unix_time_us = 0;
  std::string output_file_error;  // Why writing ProcessSpec::output_file failed, if it did.
};

enum class Action : uint8_t { signal, resize, hang_up, signal_leader };

// Signals a process, or resizes or closes its terminal. The reply is Ok. With Action::signal,
// SIGKILL goes to the process and all its descendants, and any other signal goes to its process
// group. Action::signal_leader signals only the process itself.
struct Control {
  static constexpr uint8_t kType = 11;
  std::string process_id;
  Action action = Action::signal;
  int32_t signal = 0;
  WindowSize size;
};

// Writes to a process's stdin. The host follows this message with any number of Data, and
// optionally an Ok, which closes stdin, or types Ctrl-D on a terminal. The agent replies Ok to each
// once the process can read it.
struct OpenInput {
  static constexpr uint8_t kType = 12;
  std::string process_id;
  // These make retries safe. Each writer numbers its messages from 1, continuing across calls, and
  // the agent drops a message whose number it has just seen from the same writer.
  std::string writer;
  uint64_t first_number = 0;
  bool is_single = false;  // The call ends after one message.
};

constexpr size_t kDataBytes = size_t{512} * 1024;  // The largest payload of one Data message.

struct Data {
  static constexpr uint8_t kType = 13;
  std::string_view bytes;
};

constexpr size_t kMaxProcesses = 1024;  // The limit on one reply to ListProcesses.

// Describes the process with the given id, or else every running process, and with `include_ended`
// also the recently ended ones. The reply is one ProcessInfo for each, then Ok.
struct ListProcesses {
  static constexpr uint8_t kType = 14;
  std::optional<std::string> process_id;
  bool include_ended = false;
  uint32_t tail_bytes = 0;  // How much of the end of each process's output to send.
};

struct ProcessInfo {
  static constexpr uint8_t kType = 15;
  std::string process_id;
  int32_t pid = 0;
  std::vector<std::string> argv;  // Truncated if it is very long.
  std::string cwd;
  std::string user;
  std::optional<Exited> outcome;
  std::string note;
  bool has_terminal = false;
  uint64_t output_bytes = 0;  // How much it has printed since its start.
  std::string output_tail;
};

// Connects to a TCP port inside the guest, or from the guest to `ip`. The reply is Ok, after which
// the call's connection carries that TCP connection's bytes with no framing.
struct Dial {
  static constexpr uint8_t kType = 16;
  uint16_t port = 0;
  std::string ip;
};

// Announces that the guest is about to be paused or snapshotted, which ends every open call.
// Process timeouts stop counting. A process with an attached reader keeps its buffered output until
// the reader attaches again, or the guest has run for a while. The reply is Ok. If a snapshot taken
// now might fail to restore, the Ok's `remark` gives the reason.
struct PrepareFreeze {
  static constexpr uint8_t kType = 17;
};

// Sets the guest's clock after a pause, during which it may have stood still, and lets process
// timeouts count again. The reply is Ok.
struct SetClock {
  static constexpr uint8_t kType = 18;
  int64_t unix_time_us = 0;
};

// Where Docker keeps its data in a guest, and the folder of the sandbox's disk that is mounted
// there. Containers' layers are overlays, which cannot lie on the overlay that is the guest's root.
constexpr const char* kDockerData = "/var/lib/docker";
constexpr const char* kDockerDataOnDisk = "docker";

// Stops the containers that gVisor could not restore, before a snapshot. They start again at the
// next Identity or SetClock. The reply is Ok.
struct StopContainers {
  static constexpr uint8_t kType = 20;
};

// Waits until Docker is ready after a boot, or has restarted what StopContainers stopped. The reply
// is one RestartedContainer for each of those, then Ok.
struct AwaitContainers {
  static constexpr uint8_t kType = 21;
};

struct RestartedContainer {
  static constexpr uint8_t kType = 22;
  std::string name;
  std::string error;  // Why it did not start, if it did not.
};

// Tells the agent whether the gateway intercepts TLS, which takes more than the CA bundle for some
// programs. The reply is Ok. Its remark lists the files that the agent wants, with spaces between
// them. The host then sends the message again, with those that it has.
struct SetTrust {
  static constexpr uint8_t kType = 23;
  static constexpr const char* kRoots = "roots.pem";
  static constexpr const char* kJavaStore = "cacerts.jks";
  static constexpr const char* kNssCertificates = "cert9.db";
  static constexpr const char* kNssKeys = "key4.db";

  bool intercepts = false;
  bool is_build = false;  // Whatever the agent wrote to the disk would become part of an image.
  std::vector<Variable> files;
};

// Do not use type numbers 50 and 51. The agent of SPACE 0.1 has messages with those numbers.

}  // namespace space::protocol
