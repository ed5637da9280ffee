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

// A process in a sandbox, connected to our own standard streams. If the connection breaks, or the
// sandbox sleeps for a while, it resumes the output from the last event that it received.
class RemoteProcess {
 public:
  enum class Mode : uint8_t { output_only, with_input, terminal };

  using Output = std::function<void(int descriptor, std::string_view bytes)>;

  // A process that has been started already, and the part of its output that is wanted.
  struct Existing {
    std::string id;
    int64_t offset = 0;   // A negative one counts from the end.
    bool follows = true;  // If false, only the output so far.
  };

  RemoteProcess(ApiClient& api, std::string sandbox, const CommandOptions& command, Mode mode,
                Output output = write_all);
  RemoteProcess(ApiClient& api, std::string sandbox, Existing process, Mode mode,
                Output output = write_all);

  // Starts the process if it is new, and returns when it has exited.
  Task<> run();
  // Starts the process, and returns its id without waiting for it.
  Task<std::string> start();
  // Kills the process if it may have started and has not exited. Call it when `run` has failed or
  // been interrupted.
  Task<> kill_if_running();
  bool has_exited() const { return exit_code_.has_value(); }
  int exit_code() const { return exit_code_.value_or(kFailedToRun); }
  // Returns why the process ended, in the API's words, such as "exit" or "timeout".
  const std::string& cause() const { return cause_; }

 private:
  std::string process_path() const;
  Task<> kill();
  Task<> follow();
  Task<> read_stream();
  Task<std::unique_ptr<http::Client>> open_stream();
  void handle(const json::value& frame);
  Task<> read_input();
  Task<> send_input();
  Task<> send_resizes();
  Task<> call_while_attached(ApiClient::Request request);

  ApiClient& api_;
  std::string sandbox_path_;
  Mode mode_;
  Output output_;
  // The request that makes a new process. Sending it again names the same process.
  std::optional<ApiClient::Request> create_;
  Existing process_;
  std::string last_event_id_;
  std::string last_error_;
  std::optional<int> exit_code_;
  std::string cause_;
  std::string unsent_input_;
  bool input_ended_ = false;
  bool may_have_started_ = false;
  bool has_started_ = false;
  bool is_attached_ = false;
  bool is_done_ = false;
  bool output_lost_ = false;
  Notifier changed_;
};

// Returns the exit code of `work`. If that throws, prints the error and returns one of the codes
// above, or 128 + SIGPIPE if our output was closed.
Task<int> exit_code_of(Task<int> work);

}  // namespace space::cli
