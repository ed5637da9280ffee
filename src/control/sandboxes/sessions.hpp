#pragma once

#include "control/change_notifier.hpp"
#include "control/idempotency.hpp"
#include "store/store.hpp"

namespace space::control {

// Manages sessions and their attachment tokens. An attachment token opens its one session and
// nothing else, and stops working when the API key or login that fetched it is revoked.
class Sessions {
 public:
  struct IssuedSession {
    Session session;
    std::string token;
    store::Sync sync = store::Sync::now;  // How the session was really written.
  };

  Sessions(store::Store& store, ChangeNotifier& changes, const SecretSealer& sealer)
      : store_(store), changes_(changes), sealer_(sealer) {}

  static bool looks_like_token(std::string_view text);

  // A repeat of `key` returns the same session with a new token, and invalidates the old token.
  // Creating a session for a port also opens that port.
  Task<IssuedSession> create(OrgId org, RequestKey key, SandboxId sandbox, SessionKind kind,
                             SessionSpec spec, Issuer issuer, store::Sync sync = store::Sync::now);
  Task<Session> get(OrgId org, SandboxId sandbox, SessionId id);
  // Returns the session of this process id, if its command has yet to start.
  Task<std::optional<Session>> find_pending(OrgId org, SandboxId sandbox, std::string process_id);
  Task<std::vector<Session>> list(OrgId org, SandboxId sandbox, std::optional<SessionKind> kind,
                                  store::Position after, size_t limit);
  Task<Session> revoke(OrgId org, SandboxId sandbox, SessionId id);

  // Returns the session that `token` belongs to, or throws Code::unauthorized.
  Task<Session> authenticate(std::string_view token);
  // Like `authenticate`, and throws Code::forbidden unless the session is `id`.
  Task<Session> authorize(SessionId id, std::string_view token);
  // The command of a pending session, decrypted.
  CommandSpec command_of(const Session& session) const;
  Task<> record_attachment(SessionId id);
  // Waits until the session is revoked, or the API key or login that fetched its token is.
  Task<> until_revoked(Session session);
  // Waits until an API key or a login that is reading from a sandbox is revoked.
  Task<> until_revoked(SandboxId sandbox, Issuer issuer);

 private:
  store::Store& store_;
  ChangeNotifier& changes_;
  const SecretSealer& sealer_;
};

}  // namespace space::control
