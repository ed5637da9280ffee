// The part of Accounts that authenticates callers: by token, by password, and as federated
// subjects.
#include "base/crypto.hpp"
#include "control/accounts/accounts.hpp"

namespace space::control {

using store::Records;

namespace {

constexpr Duration kLoginLifetime = 7 * 24h;
constexpr Duration kUseGranularity = 5min;

}  // namespace

Task<Principal> Accounts::authenticate(std::string_view token, Surface surface) {
  const std::string hash = sha256_hex(token);
  std::optional<ApiKey> key;
  const std::optional<User> user =
      co_await store_.look_up([&](Records& records) -> std::optional<User> {
        key = records.api_keys.find_by_secret(hash);
        if (key) return key->revoked_at ? std::nullopt : records.users.find(key->created_by);
        const auto login = records.logins.find(hash);
        return login && login->expires_at > now() ? records.users.find(login->user_id)
                                                  : std::nullopt;
      });
  if (!user) throw Error(Code::unauthorized, kUnknownToken);
  if (key && std::ranges::count(key->surfaces, surface) == 0) {
    throw Error(Code::unauthorized, "this key is not good for the ", name_of(surface), " API");
  }
  if (surface == Surface::admin &&
      (user->org_id != cluster_.managing_org_id || user->role != Role::organization_admin)) {
    throw Error(Code::forbidden, "only an admin of the managing organisation may do this");
  }
  if (key && now() - key->last_used_at.value_or(Time{}) > kUseGranularity)
    co_await record_key_use(key->id);
  if (key) co_return Principal{.user = *user, .key = key->id, .issuer = key->id.str()};
  co_return Principal{.user = *user, .issuer = hash};
}

Task<Principal> Accounts::federate(Principal caller, std::string subject_org,
                                   std::string subject_user) {
  if (!caller.key || std::ranges::count(federating_, *caller.key) == 0)
    throw Error(Code::forbidden, "this caller may not send x-space-federated headers");
  for (const auto& [header, value] : {std::pair{"x-space-federated-org-id", &subject_org},
                                      {"x-space-federated-user-id", &subject_user}}) {
    if (value->empty()) throw invalid_field(header, "is required");
    check_text(header, *value, 256);
  }
  // A slug that a user chooses cannot contain a colon, so this one cannot collide with it.
  const std::string slug =
      "federated:" + sha256_hex(cat(caller.org(), '\0', subject_org, '\0', subject_user));
  std::optional<Org> org =
      co_await store_.look_up([&](Records& records) { return records.orgs.find_by_slug(slug); });
  if (!org) {
    org = co_await store_.write([&](Records& records) {
      if (!records.orgs.find_by_slug(slug))
        records.orgs.save(Org{OrgId::generate(), subject_org, slug, now(), now(), caller.org()});
      return records.orgs.find_by_slug(slug);
    });
  }
  caller.subject = org->id;
  co_return caller;
}

Task<bool> Accounts::is_credential(std::string text) {
  if (text.starts_with(kE2bKeyPrefix)) text.erase(0, kE2bKeyPrefix.size());
  if (text.size() != 64) co_return false;
  const std::string hash = sha256_hex(text);
  co_return co_await store_.look_up([&](Records& records) {
    return records.api_keys.find_by_secret(hash) || records.logins.find(hash);
  });
}

Task<> Accounts::record_key_use(KeyId id) {
  try {
    co_await store_.write([&](Records& records) {
      std::optional<ApiKey> key = records.api_keys.find(id);
      if (!key) return;  // The key's user has just been deleted.
      key->last_used_at = now();
      records.api_keys.save(*key);
    });
  } catch (const Error& error) {
    // A full disk must not fail authentication, or no one could delete anything to free space.
    if (error.code() != Code::unavailable) throw;
  }
}

Task<std::string> Accounts::hash_new_password(std::string password) {
  if (password.size() < 8 || password.size() > 1024)
    throw invalid_field("password", "must be 8 to 1024 bytes");
  Task<> hashing = run_blocking([&] { password = hash_password(password); });
  co_await hashing_.run("an admin", std::move(hashing));
  co_return password;
}

Task<bool> Accounts::has_any_password() {
  co_return co_await store_.look_up(
      [](Records& records) { return records.users.any_has_password(); });
}

Task<std::optional<Accounts::LoggedIn>> Accounts::log_in(std::string email, std::string password,
                                                         std::string address) {
  email = to_lower(trim(email));
  check_text("email", email, 512);
  throttle_.admit(email, now());
  const std::optional<User> user =
      co_await store_.read([&](Records& records) { return records.users.find_by_email(email); });
  bool matches = false;
  Task<> checking = run_blocking([&] {
    if (user && user->password_hash) {
      matches = password_matches(password, *user->password_hash);
    } else {
      // Hash anyway, so that the response time does not reveal whether the account exists.
      hash_password(password);
    }
  });
  co_await hashing_.run(std::move(address), std::move(checking));
  if (!user || !matches) {
    throttle_.note_failure(email, now());
    co_return std::nullopt;
  }
  throttle_.reset(email);
  const std::string token = new_secret();
  co_return co_await store_.write([&](Records& records) {
    if (records.users.find(user->id).value_or(User{}).password_hash != user->password_hash)
      throw Error(Code::unauthorized, "the password has just been changed");
    records.logins.save(Login{sha256_hex(token), user->id, now() + kLoginLifetime});
    return LoggedIn{token, *user, store::referenced(records.orgs.find(user->org_id))};
  });
}

Task<> Accounts::log_out(std::string_view token) {
  const std::string hash = sha256_hex(token);
  co_await store_.write([&](Records& records) { records.logins.remove(hash); });
  revocations_.notify_all();
}

}  // namespace space::control
