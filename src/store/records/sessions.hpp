#pragma once

#include "model/session.hpp"
#include "store/records/listing.hpp"

namespace space::store {

class Connection;

// Queries on sessions.
class SessionRecords {
 public:
  explicit SessionRecords(Connection& db) : db_(db) {}

  void save(const Session& session);
  std::optional<Session> find(const SessionId& id);
  std::optional<Session> find_by_token(const std::string& token_hash);
  // Returns one page of the sandbox's sessions, newest first. The results lack their commands and
  // environment variables, so they must not be saved.
  std::vector<Session> list(const SandboxId& sandbox, std::optional<SessionKind> kind,
                            const Position& after, size_t limit);
  // Returns the sessions whose environment variables version 0.1 stored unencrypted.
  std::vector<SessionId> ids_with_plaintext_env();
  // Erases the commands and environment variables of all the sandbox's sessions.
  void forget_commands(const SandboxId& sandbox);
  void remove_expired(Time time);

 private:
  Connection& db_;
};

}  // namespace space::store
