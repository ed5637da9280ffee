#pragma once

#include "cli/client/api_client.hpp"

namespace space::cli {

// The exit codes that shells and `docker run` use when the command itself did not get to run or
// finish.
constexpr int kFailedToRun = 125;
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

// The flags that describe a command to run in a sandbox.
struct CommandOptions {
  // Whether our standard input is forwarded to the command.
  bool interactive = false;
  std::vector<std::string> env;  // "NAME=value"
  std::string cwd;
  std::string user;
  std::string timeout;
  std::vector<std::string> argv;
  // A command line for the sandbox's shell. If it is set, `argv` is ignored.
  std::optional<std::string> line;
};

// Runs a process in a sandbox, connected to our own standard streams. If the connection breaks, it
// reconnects and resumes the output from the last event that it received.
class RemoteProcess {
 public:
  // `output_only` reads server-sent events. The other two modes also send input, and so use a
  // WebSocket.
  enum class Mode : uint8_t { output_only, with_input, terminal };

  using Output = std::function<void(int descriptor, std::string_view bytes)>;

  RemoteProcess(ApiClient& api, std::string sandbox, const CommandOptions& command, Mode mode,
                Output output = write_all);

  // Starts the process, and returns when it has exited.
  Task<> run();
  // Kills the process if it may have started and has not exited. Call it when `run` has failed or
  // been interrupted.
  Task<> kill_if_running();
  int exit_code() const { return exit_code_.value_or(kFailedToRun); }
  // Returns why the process ended, in the API's words, such as "exit" or "timeout".
  const std::string& cause() const { return cause_; }

 private:
  Task<> kill();
  Task<> follow_events();
  Task<> follow_socket();
  Task<> read_frames(http::WebSocket& socket);
  Task<> send_input(http::WebSocket& socket);
  Task<> send_resizes(http::WebSocket& socket);
  void handle(const json::value& frame);

  ApiClient& api_;
  std::string sandbox_path_;
  Mode mode_;
  Output output_;
  // The request that starts the process. Sending it again returns a new token for the same process.
  ApiClient::Request request_;
  std::string process_id_;
  std::string last_event_id_;
  std::string last_error_;
  std::optional<int> exit_code_;
  std::string cause_;
  std::optional<Stream> input_;
  std::optional<Signals> window_changes_;
  int64_t inputs_sent_ = 0;
  int64_t inputs_acknowledged_ = 0;
  bool may_have_started_ = false;
  bool input_ended_ = false;
  bool attached_ = false;
  bool output_lost_ = false;
  Notifier changed_;
};

// Returns the exit code of `work`. If that throws, prints the error and returns one of the codes
// above, or 128 + SIGPIPE if our output was closed.
Task<int> exit_code_of(Task<int> work);

}  // namespace space::cli
