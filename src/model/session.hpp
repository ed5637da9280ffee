#pragma once

#include "model/sandbox.hpp"

namespace space {

struct CommandSpec {
  std::vector<std::string> argv;
  std::optional<std::string> cwd;
  Environment env;
  std::optional<std::string> user;
  std::optional<Duration> timeout;
};
BOOST_DESCRIBE_STRUCT(CommandSpec, (), (argv, cwd, env, user, timeout))

// Throws an error that names the field, if one is past its limit.
void validate(const CommandSpec& spec);

// `open` means that its process has started, and so must never be started again.
BOOST_DEFINE_FIXED_ENUM_CLASS(SessionState, uint8_t, pending, open)

// The right to attach to one command. Making it runs nothing; the first attachment does.
struct Session {
  SessionId id;
  OrgId org_id;
  SandboxId sandbox_id;
  SessionState state = SessionState::pending;
  CommandSpec command;
  std::string token_hash;
  Time token_expires_at;
  Time created_at;
  Time updated_at;
  Time expires_at;
};
BOOST_DESCRIBE_STRUCT(Session, (),
                      (id, org_id, sandbox_id, state, command, token_hash, token_expires_at,
                       created_at, updated_at, expires_at))

}  // namespace space
