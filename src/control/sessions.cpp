#include "control/sessions.hpp"

#include "base/crypto.hpp"
#include "control/ledger.hpp"

namespace space::control {

using store::Records;

namespace {

constexpr Duration kSessionLifetime = 24h;
constexpr Duration kTokenLifetime = 5min;

}  // namespace

Task<Sessions::Grant> Sessions::create_command(OrgId org, RequestKey key, SandboxId sandbox,
                                               CommandSpec command) {
  validate(command);
  const std::string token = cat(kTokenPrefix, new_secret());
  co_return co_await store_.write([&](Records& records) {
    std::optional<Session> session;
    const std::string id =
        once(records, org, key, json::array{to_json(sandbox), to_json(command)}, [&] {
          const Sandbox target = ledger::visible_sandbox(records, org, sandbox);
          if (target.state != SandboxState::running && !is_on_its_way(target.state))
            throw not_running(target);
          const Time time = now();
          session = Session{.id = SessionId::generate(),
                            .org_id = org,
                            .sandbox_id = sandbox,
                            .command = command,
                            .created_at = time,
                            .updated_at = time,
                            .expires_at = time + kSessionLifetime};
          return session->id.str();
        });
    if (!session) session = records.session(SessionId::parse(id));
    if (!session || session->expires_at < now()) {
      throw Error(Code::conflict, "session ", id, " has ended").with("reason", "session_ended");
    }
    session->token_hash = sha256_hex(token);
    session->token_expires_at = now() + kTokenLifetime;
    records.save(*session);
    return Grant{*session, token};
  });
}

Task<Session> Sessions::authorize(SessionId id, std::string_view token) {
  const std::string hash = sha256_hex(token);
  std::optional<Session> session =
      co_await store_.read([&](Records& records) { return records.session_with_token(hash); });
  if (!session || session->token_expires_at < now()) {
    throw Error(Code::unauthorized,
                "the attachment token is unknown or has expired: repeat the request "
                "that made the session, with the same Idempotency-Key, to get a new one");
  }
  if (session->id != id)
    throw Error(Code::forbidden, "the attachment token belongs to another session");
  co_return std::move(*session);
}

Task<> Sessions::mark_open(SessionId id) {
  co_await store_.write([&](Records& records) {
    std::optional<Session> session = records.session(id);
    if (!session || session->state != SessionState::pending) return;
    session->state = SessionState::open;
    session->updated_at = now();
    records.save(*session);
  });
}

}  // namespace space::control
