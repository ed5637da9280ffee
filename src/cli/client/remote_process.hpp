#pragma once

#include "cli/client/api_client.hpp"

namespace space::cli {

// The codes that shells and `docker run` use for failures that are not the command's own.
constexpr int kFailedToRun = 125;
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

// The flags that describe a command to run in a sandbox.
struct CommandOptions {
  bool interactive = false;      // Pass our standard input on.
  std::vector<std::string> env;  // "NAME=value"
  std::string cwd;
  std::string user;
  std::string timeout;
  std::vector<std::string> argv;
  std::optional<std::string> line;  // For the sandbox's shell, in place of those.
};

// A process in a sandbox, joined to our own standard streams. When the connection breaks, it goes
// on from the byte where it stopped.
class RemoteProcess {
 public:
  enum class Mode : uint8_t { output_only, with_input, terminal };

  using Output = std::function<void(int descriptor, std::string_view bytes)>;

  RemoteProcess(ApiClient& api, std::string sandbox, const CommandOptions& command, Mode mode,
                Output output = write_all);

  // Returns when the process has exited.
  Task<> run();
  // Ends it, if it has started and not exited. For when we are interrupted.
  Task<> kill_if_running();
  int exit_code() const { return exit_code_.value_or(kFailedToRun); }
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
  ApiClient::Request request_;  // Repeating it gives a new token for the same process.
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

// Runs `work`, and turns what it throws into a message and an exit code.
Task<int> exit_code_of(Task<int> work);

}  // namespace space::cli
