#include "control/sandboxes/sessions.hpp"

#include "base/crypto.hpp"
#include "control/sandboxes/transitions.hpp"

namespace space::control {

using store::Records;

namespace {

constexpr std::string_view kTokenPrefix = "dpt_";

// Returns the request that an Idempotency-Key is bound to. `prefers_bash`, which version 0.1
// lacked, is left out unless it is set, so that a request from before an upgrade can be repeated
// after it.
json::value request_of(const SandboxId& sandbox, const SessionSpec& spec) {
  json::value fields = to_json(spec);
  if (spec.command && !spec.command->prefers_bash)
    fields.at("command").as_object().erase("prefers_bash");
  return json::array{to_json(sandbox), std::move(fields)};
}

std::string command_context(const OrgId& org) { return cat("pending commands of ", org); }

Session visible_session(Records& records, const OrgId& org, const SandboxId& sandbox,
                        const SessionId& id) {
  transitions::visible_sandbox(records, org, sandbox);
  std::optional<Session> session = records.sessions.find(id);
  if (!session || session->sandbox_id != sandbox)
    throw Error(Code::not_found, "there is no session ", id);
  return std::move(*session);
}

bool has_valid_issuer(Records& records, const Session& session) {
  return records.token_grants.is_valid({session.sandbox_id.str(), session.issuer});
}

}  // namespace

bool Sessions::looks_like_token(std::string_view text) {
  return text.starts_with(kTokenPrefix) && text.size() == kTokenPrefix.size() + 64 &&
         is_lower_hex(text.substr(kTokenPrefix.size()));
}

Task<Sessions::IssuedSession> Sessions::create(OrgId org, RequestKey key, SandboxId sandbox,
                                               SessionKind kind, SessionSpec spec, Issuer issuer,
                                               store::Sync sync) {
  validate(spec);
  const std::string token = cat(kTokenPrefix, new_secret());
  const json::value request = keyed_request(sealer_, request_of(sandbox, spec));
  SealedEnvironment sealed_env;
  std::optional<std::string> sealed_command;
  if (auto& command = spec.command) {
    sealed_env = sealer_.seal_variables(org, std::exchange(command->env, {}));
    sealed_command = sealer_.seal_setting(command_context(org), to_text(to_json(*command)));
    command = CommandSpec{.open_input = command->open_input, .terminal = command->terminal};
  }
  if (!store_.can_sync_later()) sync = store::Sync::now;
  co_return co_await store_.write(sync, [&](Records& records) {
    std::optional<Session> session;
    const std::string id = run_once(records, org, key, request, [&] {
      transitions::usable_sandbox(records, org, sandbox, spec.command ? Use::command : Use::access);
      if (spec.port) transitions::expose(records, sandbox, *spec.port, std::nullopt);
      const Time time = now();
      session = Session{.id = new_session_id(kind),
                        .org_id = org,
                        .sandbox_id = sandbox,
                        .kind = kind,
                        .spec = spec,
                        .created_at = time,
                        .updated_at = time,
                        .expires_at = time + kSessionLifetime,
                        .sealed_env = sealed_env,
                        .sealed_command = sealed_command};
      return session->id.str();
    });
    if (!session) session = records.sessions.find(SessionId::parse(id));
    if (!session || session->expires_at < now() || session->state == SessionState::revoked) {
      throw Error(Code::conflict, "session ", id, " has ended").with("reason", "session_ended");
    }
    session->issuer = issuer;
    session->token_hash = sha256_hex(token);
    session->token_expires_at = std::min(now() + spec.token_lifetime, session->expires_at);
    records.sessions.save(*session);
    return IssuedSession{*session, token, sync};
  });
}

Task<Session> Sessions::get(OrgId org, SandboxId sandbox, SessionId id) {
  co_return co_await store_.read(
      [&](Records& records) { return visible_session(records, org, sandbox, id); });
}

Task<std::optional<Session>> Sessions::find_pending(OrgId org, SandboxId sandbox,
                                                    std::string process_id) {
  if (!SessionId::is_valid(process_id)) co_return std::nullopt;
  const SessionId id = SessionId::parse(process_id);
  auto found = co_await store_.look_up([&](Records& records) { return records.sessions.find(id); });
  if (found && found->org_id == org && found->sandbox_id == sandbox && found->spec.command &&
      found->state == SessionState::pending && found->expires_at > now())
    co_return found;
  co_return std::nullopt;
}

Task<std::vector<Session>> Sessions::list(OrgId org, SandboxId sandbox,
                                          std::optional<SessionKind> kind, store::Position after,
                                          size_t limit) {
  co_return co_await store_.read([&](Records& records) {
    return records.sessions.list(transitions::visible_sandbox(records, org, sandbox).id, kind,
                                 after, limit);
  });
}

Task<Session> Sessions::revoke(OrgId org, SandboxId sandbox, SessionId id) {
  Session revoked = co_await store_.write([&](Records& records) {
    Session session = visible_session(records, org, sandbox, id);
    if (session.state != SessionState::revoked) session.updated_at = now();
    session.state = SessionState::revoked;
    session.forget_command();
    records.sessions.save(session);
    return session;
  });
  changes_.publish(sandbox);
  co_return revoked;
}

Task<Session> Sessions::authenticate(std::string_view token) {
  const std::string hash = sha256_hex(token);
  std::optional<Session> session = co_await store_.look_up([&](Records& records) {
    std::optional<Session> found = records.sessions.find_by_token(hash);
    if (found && !has_valid_issuer(records, *found))
      throw Error(Code::unauthorized, "the key or login that fetched this token has ended");
    return found;
  });
  if (session && session->state == SessionState::revoked)
    throw Error(Code::unauthorized, "the session has been revoked");
  if (!session || session->token_expires_at < now()) {
    throw Error(Code::unauthorized,
                "the attachment token is unknown or has expired: repeat the request that made the "
                "session, with the same Idempotency-Key, to get a new one");
  }
  co_return std::move(*session);
}

Task<Session> Sessions::authorize(SessionId id, std::string_view token) {
  Session session = co_await authenticate(token);
  if (session.id != id)
    throw Error(Code::forbidden, "the attachment token belongs to another session");
  co_return session;
}

CommandSpec Sessions::command_of(const Session& session) const {
  CommandSpec command = session.spec.command.value();
  if (session.sealed_command) {
    const auto text =
        sealer_.unseal_setting(command_context(session.org_id), *session.sealed_command);
    if (!text) throw Error(Code::failed_precondition, "the command was encrypted with another key");
    const bool open_input = command.open_input;  // The way of attaching has a say in this.
    command = from_json<CommandSpec>(parse_json(*text, "the stored command"));
    command.open_input = open_input;
  }
  command.env = sealer_.unseal_variables(session.org_id, session.sealed_env);
  return command;
}

Task<> Sessions::record_attachment(SessionId id) {
  co_await store_.write([&](Records& records) {
    std::optional<Session> session = records.sessions.find(id);
    if (!session || session->state == SessionState::revoked) return;
    session->state = SessionState::open;
    // The command has started, and is never started again.
    session->forget_command();
    ++session->attachments;
    session->updated_at = now();
    records.sessions.save(*session);
  });
}

Task<> Sessions::until_revoked(Session session) {
  const auto is_revoked = [&](Records& records) {
    const std::optional<Session> stored = records.sessions.find(session.id);
    return (stored && stored->state == SessionState::revoked) ||
           !has_valid_issuer(records, session);
  };
  co_await until_stored(store_, changes_, session.sandbox_id, is_revoked);
}

Task<> Sessions::until_revoked(SandboxId sandbox, Issuer issuer) {
  co_await until_stored(store_, changes_, sandbox, [&](Records& records) {
    return !records.token_grants.is_valid({sandbox.str(), issuer});
  });
}

}  // namespace space::control
