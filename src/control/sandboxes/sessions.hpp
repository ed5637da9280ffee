#pragma once

#include "control/change_notifier.hpp"
#include "control/idempotency.hpp"
#include "store/store.hpp"

namespace space::control {

// Sessions and their attachment tokens. Such a token opens its one session and nothing else,
// and ends with the key or login that fetched it.
class Sessions {
 public:
  struct IssuedSession {
    Session session;
    std::string token;
  };

  Sessions(store::Store& store, ChangeNotifier& changes, const SecretSealer& sealer)
      : store_(store), changes_(changes), sealer_(sealer) {}

  static bool looks_like_token(std::string_view text);

  // A replay gives the same session with a new token, and ends the old one. A session for a port
  // opens that port.
  Task<IssuedSession> create(OrgId org, RequestKey key, SandboxId sandbox, SessionKind kind,
                             SessionSpec spec, Issuer issuer);
  Task<Session> get(OrgId org, SandboxId sandbox, SessionId id);
  Task<std::vector<Session>> list(OrgId org, SandboxId sandbox, std::optional<SessionKind> kind,
                                  store::Position after, size_t limit);
  Task<Session> revoke(OrgId org, SandboxId sandbox, SessionId id);

  // The session that a token is for.
  Task<Session> authenticate(std::string_view token);
  Task<Session> authorize(SessionId id, std::string_view token);
  // The command of a pending session, with its variables decrypted.
  CommandSpec command_of(const Session& session) const;
  Task<> note_attachment(SessionId id);
  // Returns once the session has been revoked, or the issuer of the token that opened it has ended.
  Task<> until_revoked(Session session);

 private:
  store::Store& store_;
  ChangeNotifier& changes_;
  const SecretSealer& sealer_;
};

}  // namespace space::control
