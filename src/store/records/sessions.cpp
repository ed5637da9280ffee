#include "store/records/sessions.hpp"

#include "store/records/query_helpers.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Session> kSessions{"sessions"};

void drop_command(Session& session) {
  session.spec.command.reset();
  session.forget_command();
}

}  // namespace

void SessionRecords::save(const Session& session) { kSessions.save(db_, session); }

std::optional<Session> SessionRecords::find(const SessionId& id) {
  return kSessions.one(db_, "WHERE id = ?1", id);
}

std::optional<Session> SessionRecords::find_by_token(const std::string& token_hash) {
  return kSessions.one(db_, "WHERE token_hash = ?1", token_hash);
}

std::vector<Session> SessionRecords::list(const SandboxId& sandbox, std::optional<SessionKind> kind,
                                          const Position& after, size_t limit) {
  return read_listing<Session>(limit, drop_command, [&](const Session* last, size_t count) {
    const Position from = last == nullptr ? after : Position{last->created_at, last->id.str()};
    return kSessions.all(
        db_,
        "WHERE sandbox_id = ?1 AND kind = COALESCE(?2, kind) AND (created_at, id) < (?3, ?4) "
        "ORDER BY created_at DESC, id DESC LIMIT ?5",
        sandbox, kind, from.created_at, from.id, count);
  });
}

std::vector<SessionId> SessionRecords::ids_with_plaintext_env() {
  return select_plaintext_env<SessionId>(db_, "sessions");
}

void SessionRecords::forget_commands(const SandboxId& sandbox) {
  post(db_,
       "UPDATE sessions SET sealed_env = NULL, sealed_command = NULL "
       "WHERE sandbox_id = ?1 AND COALESCE(sealed_env, sealed_command) IS NOT NULL",
       sandbox);
}

void SessionRecords::remove_expired(Time time) {
  run(db_, "DELETE FROM sessions WHERE expires_at < ?1", time);
}

}  // namespace space::store
