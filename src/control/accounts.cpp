#include "control/accounts.hpp"

#include "base/crypto.hpp"
#include "base/defer.hpp"

namespace space::control {

using store::Records;
using store::referenced;

namespace {

constexpr const char* kRootEmail = "root@local";
constexpr Duration kLoginLifetime = 7 * 24h;
constexpr Duration kUseGranularity = 5min;
constexpr int kMostHashing = 16;

Org require_org(Records& records, const OrgId& id) {
  if (auto org = records.org(id)) return *org;
  throw Error(Code::not_found, "there is no organisation ", id);
}

User require_user(Records& records, const UserId& id) {
  if (auto user = records.user(id)) return *user;
  throw Error(Code::not_found, "there is no user ", id);
}

void refuse_if_root(const User& user) {
  if (user.email == kRootEmail)
    throw Error(Code::conflict, kRootEmail, " must stay an admin: the server's own key acts as it");
}

std::string checked_name(const std::string& field, std::string_view text) {
  text = trim(text);
  const auto characters = std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
  if (characters == 0 || characters > 128 || has_control_characters(text)) {
    throw invalid_field(field, "must be 1 to 128 printable characters");
  }
  return std::string{text};
}

std::string slug_from(std::string_view name) {
  std::string slug = to_lower(name);
  std::ranges::replace_if(slug, [](char c) { return !is_alphanumeric_or({&c, 1}, ""); }, '-');
  const auto words = split(slug, '-');
  return join({words.begin(), words.end()}, "-");
}

ApiKey new_key(const User& user, std::string name, std::string_view secret,
               std::vector<Surface> surfaces) {
  const Time time = now();
  return {.id = KeyId::generate(),
          .org_id = user.org_id,
          .created_by = user.id,
          .name = std::move(name),
          .secret_hash = sha256_hex(secret),
          .surfaces = std::move(surfaces),
          .created_at = time,
          .updated_at = time};
}

Cluster found_cluster(Records& records) {
  const Time time = now();
  const Org org{OrgId::generate(), "Default", "default", time, time};
  const Cluster cluster{new_uuid(), "space", org.id, new_secret(), time};
  records.save(org);
  records.save(cluster);
  records.save(User{
      UserId::generate(), org.id, kRootEmail, "root", Role::organization_admin, {}, time, time});
  return cluster;
}

}  // namespace

Task<std::string> Accounts::bootstrap(std::string known_key,
                                      std::optional<std::string> root_password) {
  cluster_ = co_await store_.write([&](Records& records) {
    const std::optional<Cluster> existing = records.cluster();
    const Cluster cluster = existing ? *existing : found_cluster(records);
    User root = referenced(records.user_with_email(kRootEmail));
    if (root_password && !password_matches(*root_password, root.password_hash.value_or(""))) {
      root.password_hash = hash_password(*root_password);
      root.updated_at = now();
      records.save(root);
      records.end_logins_of(root.id);
    }
    if (const auto key = records.key_with_secret(sha256_hex(known_key)); !key || key->revoked_at) {
      // Servers that start together have agreed on one beforehand.
      if (key || known_key.size() != new_secret().size()) known_key = new_secret();
      records.save(
          new_key(root, "space up", known_key, {Surface::native, Surface::ecw, Surface::admin}));
    }
    return cluster;
  });
  co_return known_key;
}

Task<Principal> Accounts::authenticate(std::string_view token, Surface surface) {
  const std::string hash = sha256_hex(token);
  std::optional<ApiKey> key;
  const std::optional<User> user =
      co_await store_.read([&](Records& records) -> std::optional<User> {
        key = records.key_with_secret(hash);
        if (key) return key->revoked_at ? std::nullopt : records.user(key->created_by);
        const auto login = records.login(hash);
        return login && login->expires_at > now() ? records.user(login->user_id) : std::nullopt;
      });
  if (!user) throw Error(Code::unauthorized, "the token is unknown, expired or revoked");
  if (key && std::ranges::count(key->surfaces, surface) == 0) {
    throw Error(Code::unauthorized, "this key is not good for the ", name_of(surface), " API");
  }
  if (surface == Surface::admin &&
      (user->org_id != cluster_.managing_org_id || user->role != Role::organization_admin)) {
    throw Error(Code::forbidden, "only an admin of the managing organisation may do this");
  }
  if (key && now() - key->last_used_at.value_or(Time{}) > kUseGranularity)
    co_await note_use(key->id);
  co_return Principal{*user, key ? std::optional{key->id} : std::nullopt};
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
  // No slug that someone chooses has a colon.
  const std::string slug =
      "federated:" + sha256_hex(cat(caller.org(), '\0', subject_org, '\0', subject_user));
  std::optional<Org> org =
      co_await store_.read([&](Records& records) { return records.org_with_slug(slug); });
  if (!org) {
    org = co_await store_.write([&](Records& records) {
      if (!records.org_with_slug(slug))
        records.save(Org{OrgId::generate(), subject_org, slug, now(), now(), caller.org()});
      return records.org_with_slug(slug);
    });
  }
  caller.subject = org->id;
  co_return caller;
}

Task<bool> Accounts::is_credential(std::string text) {
  if (text.starts_with(kE2bKeyPrefix)) text.erase(0, kE2bKeyPrefix.size());
  if (text.size() != 64) co_return false;
  const std::string hash = sha256_hex(text);
  co_return co_await store_.read(
      [&](Records& records) { return records.key_with_secret(hash) || records.login(hash); });
}

Task<> Accounts::note_use(KeyId id) {
  try {
    co_await store_.write([&](Records& records) {
      std::optional<ApiKey> key = records.key(id);
      if (!key) return;  // Its user has just been deleted.
      key->last_used_at = now();
      records.save(*key);
    });
  } catch (const Error& error) {
    // A full disk must not lock everyone out, or no one could delete anything.
    if (error.code() != Code::unavailable) throw;
  }
}

Task<> Accounts::run_hashing(std::function<void()> work) {
  if (hashing_ >= kMostHashing)
    throw Error(Code::unavailable, "too many logins at once: try again");
  ++hashing_;
  const Defer leave{[this] { --hashing_; }};
  const Semaphore::Permit permit = co_await hashers_.acquire();
  co_await run_blocking(std::move(work));
}

Task<std::string> Accounts::hash_new_password(std::string password) {
  if (password.size() < 8 || password.size() > 1024)
    throw invalid_field("password", "must be 8 to 1024 bytes");
  co_await run_hashing([&] { password = hash_password(password); });
  co_return password;
}

Task<Accounts::LoggedIn> Accounts::log_in(std::string email, std::string password) {
  email = to_lower(trim(email));
  check_text("email", email, 512);
  throttle_.admit(email, now());
  const std::optional<User> user =
      co_await store_.read([&](Records& records) { return records.user_with_email(email); });
  bool matches = false;
  co_await run_hashing([&] {
    if (user && user->password_hash) {
      matches = password_matches(password, *user->password_hash);
    } else {
      hash_password(password);  // So that the time taken does not tell who has an account.
    }
  });
  if (!user || !matches) {
    throttle_.note_failure(email, now());
    throw Error(Code::unauthorized, "wrong email or password");
  }
  throttle_.forgive(email);
  const std::string token = new_secret();
  co_return co_await store_.write([&](Records& records) {
    if (records.user(user->id).value_or(User{}).password_hash != user->password_hash)
      throw Error(Code::unauthorized, "the password has just been changed");
    records.save(Login{sha256_hex(token), user->id, now() + kLoginLifetime});
    return LoggedIn{token, *user, require_org(records, user->org_id)};
  });
}

Task<> Accounts::log_out(std::string_view token) {
  return store_.write([hash = sha256_hex(token)](Records& records) { records.end_login(hash); });
}

Task<Org> Accounts::create_org(std::string name, std::optional<std::string> slug) {
  const Time time = now();
  const Org org{OrgId::generate(), checked_name("name", name), slug.value_or(slug_from(name)), time,
                time};
  if (org.slug.empty() || org.slug.size() > 128 || org.slug != slug_from(org.slug)) {
    throw invalid_field("slug", "must be up to 128 lower-case letters, digits and single hyphens");
  }
  co_await store_.write([&](Records& records) {
    if (records.org_with_slug(org.slug))
      throw Error(Code::conflict, "the slug ", quote(org.slug), " is taken");
    records.save(org);
  });
  co_return org;
}

Task<Org> Accounts::org(OrgId id) {
  return store_.read([id = std::move(id)](Records& records) { return require_org(records, id); });
}

Task<std::vector<Org>> Accounts::orgs() {
  return store_.read([](Records& records) { return records.orgs(); });
}

Task<Org> Accounts::rename_org(OrgId id, std::string name) {
  co_return co_await store_.write([&](Records& records) {
    Org org = require_org(records, id);
    org.name = checked_name("name", name);
    org.updated_at = now();
    records.save(org);
    return org;
  });
}

Task<User> Accounts::create_user(OrgId org, NewUser request) {
  const std::string email = to_lower(checked_name("email", request.email));
  if (split(email, '@').size() != 2)
    throw invalid_field("email", quote(email), " is not an address");
  const Time time = now();
  User user{
      UserId::generate(),
      org,
      email,
      request.display_name.empty() ? email : checked_name("display_name", request.display_name),
      request.role,
      {},
      time,
      time};
  user.password_hash = co_await hash_new_password(std::move(request.password));
  co_await store_.write([&](Records& records) {
    require_org(records, org);
    if (records.user_with_email(email))
      throw Error(Code::conflict, quote(email), " has an account already");
    records.save(user);
  });
  co_return user;
}

Task<std::vector<User>> Accounts::users(OrgId org) {
  return store_.read([org = std::move(org)](Records& records) {
    return records.users_of(require_org(records, org).id);
  });
}

Task<User> Accounts::user(UserId id) {
  co_return co_await store_.read([&](Records& records) { return require_user(records, id); });
}

Task<User> Accounts::change_user(UserId id, UserChange change) {
  std::optional<std::string> hash;
  if (change.password) hash = co_await hash_new_password(std::move(*change.password));
  co_return co_await store_.write([&](Records& records) {
    User user = require_user(records, id);
    if (change.role == Role::member) refuse_if_root(user);
    user.role = change.role.value_or(user.role);
    if (change.display_name) user.display_name = checked_name("display_name", *change.display_name);
    if (hash) {
      user.password_hash = hash;
      records.end_logins_of(id);
    }
    user.updated_at = now();
    records.save(user);
    return user;
  });
}

Task<User> Accounts::remove_user(UserId id) {
  co_return co_await store_.write([&](Records& records) {
    User user = require_user(records, id);
    refuse_if_root(user);
    records.remove(user);
    return user;
  });
}

Task<Accounts::IssuedKey> Accounts::create_key(OrgId org, UserId user, std::string name,
                                               std::vector<Surface> surfaces) {
  co_return co_await store_.write([&](Records& records) {
    require_org(records, org);
    const std::optional<User> owner = records.user(user);
    if (!owner || owner->org_id != org)
      throw invalid_field("user_id", "must name a user of organisation ", org);
    const std::string secret = new_secret();
    const ApiKey key = new_key(*owner, checked_name("name", name), secret, surfaces);
    records.save(key);
    return IssuedKey{key, secret, owner->email};
  });
}

Task<std::vector<Accounts::IssuedKey>> Accounts::keys(OrgId org, bool include_revoked) {
  co_return co_await store_.read([&](Records& records) {
    std::vector<IssuedKey> listed;
    for (const ApiKey& key : records.keys_of(require_org(records, org).id)) {
      if (key.revoked_at && !include_revoked) continue;
      listed.push_back({key, "", referenced(records.user(key.created_by)).email});
    }
    return listed;
  });
}

Task<> Accounts::revoke_key(OrgId org, KeyId id) {
  co_await store_.write([&](Records& records) {
    std::optional<ApiKey> key = records.key(id);
    if (!key || key->org_id != org) throw Error(Code::not_found, "there is no key ", id);
    if (key->revoked_at) return;
    key->revoked_at = key->updated_at = now();
    records.save(*key);
  });
}

}  // namespace space::control
