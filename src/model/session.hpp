#pragma once

#include "model/accounts.hpp"
#include "model/sandbox.hpp"

namespace space {

struct TerminalSize {
  int64_t cols = 80;
  int64_t rows = 24;
};
BOOST_DESCRIBE_STRUCT(TerminalSize, (), (cols, rows))

// A command to run in a sandbox.
struct CommandSpec {
  std::vector<std::string> argv;
  std::optional<std::string> cwd;
  Environment env;
  std::optional<std::string> user;
  std::optional<Duration> timeout;
  // Whether the command's stdin stays open for the client to write to.
  bool open_input = false;
  std::optional<TerminalSize> terminal;
  // A file in the guest that gets a copy of all output.
  std::optional<std::string> output_file;
  bool prefers_bash = false;  // Runs bash in place of argv[0] if the image has bash.
};
BOOST_DESCRIBE_STRUCT(CommandSpec, (),
                      (argv, cwd, env, user, timeout, open_input, terminal, output_file,
                       prefers_bash))

BOOST_DEFINE_FIXED_ENUM_CLASS(SessionKind, uint8_t, process, terminal, file_watch, port, protocol)
BOOST_DEFINE_FIXED_ENUM_CLASS(PortProtocol, uint8_t, http, tcp, cdp)

// What a session attaches to: a command, a port or a path to watch, depending on its kind.
struct SessionSpec {
  std::optional<CommandSpec> command;
  std::optional<int64_t> port;
  std::optional<PortProtocol> protocol;
  std::optional<std::string> path;
  bool recursive = false;
  Duration token_lifetime = 5min;
};
BOOST_DESCRIBE_STRUCT(SessionSpec, (), (command, port, protocol, path, recursive, token_lifetime))

// Each throws an error that names the invalid field.
void validate(const TerminalSize& size);
void validate(const CommandSpec& spec);
void validate(const SessionSpec& spec);

// A session is `open` once a client has attached. Its process must then never be started again.
BOOST_DEFINE_FIXED_ENUM_CLASS(SessionState, uint8_t, pending, open, revoked)

constexpr Duration kSessionLifetime = 24h;

// Permission to attach to one process, terminal, file watch or port in a sandbox. Creating a
// session runs nothing: its command starts when the first client attaches.
struct Session {
  SessionId id;
  OrgId org_id;
  SandboxId sandbox_id;
  SessionKind kind = SessionKind::process;
  SessionSpec spec;
  SessionState state = SessionState::pending;
  // How many times a client has attached.
  int64_t attachments = 0;
  std::string token_hash;
  Time token_expires_at;
  Time created_at;
  Time updated_at;
  Time expires_at;
  // The command's environment variables, which are erased once it has started.
  SealedEnvironment sealed_env;
  Issuer issuer;  // Who fetched the session's current token.
  // What the command runs, where and as whom. It is taken out of `spec`, encrypted and erased like
  // the variables, so that only the history keeps it. A session from version 0.1 has none.
  std::optional<std::string> sealed_command;

  void forget_command() {
    sealed_env.reset();
    sealed_command.reset();
  }
};
BOOST_DESCRIBE_STRUCT(Session, (),
                      (id, org_id, sandbox_id, kind, spec, state, attachments, token_hash,
                       token_expires_at, created_at, updated_at, expires_at, sealed_env, issuer,
                       sealed_command))

SessionId new_session_id(SessionKind kind);

BOOST_DEFINE_FIXED_ENUM_CLASS(Visibility, uint8_t, by_token, to_anyone)

// A sandbox's port that is reachable from outside. The record stays after the port is closed.
struct ExposedPort {
  SandboxId sandbox_id;
  int64_t port = 0;
  Visibility visibility = Visibility::by_token;
  bool is_open = false;
  Time created_at;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(ExposedPort, (),
                      (sandbox_id, port, visibility, is_open, created_at, updated_at))

}  // namespace space
