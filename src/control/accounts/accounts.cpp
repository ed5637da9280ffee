#include "control/accounts/accounts.hpp"

#include "base/crypto.hpp"

namespace space::control {

using store::Records;
using store::referenced;

namespace {

constexpr const char* kRootEmail = "root@local";

Org require_org(Records& records, const OrgId& id) {
  if (auto org = records.orgs.find(id)) return *org;
  throw Error(Code::not_found, "there is no organisation ", id);
}

User require_user(Records& records, const UserId& id) {
  if (auto user = records.users.find(id)) return *user;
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

Cluster create_cluster(Records& records) {
  const Time time = now();
  const Org org{OrgId::generate(), "Default", "default", time, time};
  const Cluster cluster{new_uuid(), "space", org.id, new_secret(), time};
  records.orgs.save(org);
  records.cluster.save(cluster);
  records.users.save(User{
      UserId::generate(), org.id, kRootEmail, "root", Role::organization_admin, {}, time, time});
  return cluster;
}

}  // namespace

Task<std::string> Accounts::bootstrap(std::string known_key,
                                      std::optional<std::string> root_password) {
  cluster_ = co_await store_.write([&](Records& records) {
    const std::optional<Cluster> existing = records.cluster.find();
    const Cluster cluster = existing ? *existing : create_cluster(records);
    User root = referenced(records.users.find_by_email(kRootEmail));
    if (root_password && !password_matches(*root_password, root.password_hash.value_or(""))) {
      root.password_hash = hash_password(*root_password);
      root.updated_at = now();
      records.users.save(root);
      records.logins.remove_all_for(root);
    }
    if (const auto key = records.api_keys.find_by_secret(sha256_hex(known_key));
        !key || key->revoked_at) {
      // Servers that start together have agreed on a key beforehand, so an unknown key of the right
      // length is adopted instead of replaced.
      if (key || known_key.size() != new_secret().size()) known_key = new_secret();
      records.api_keys.save(
          new_key(root, "space up", known_key, {Surface::native, Surface::ecw, Surface::admin}));
    }
    return cluster;
  });
  co_return known_key;
}

Task<Org> Accounts::create_org(std::string name, std::optional<std::string> slug) {
  const Time time = now();
  const Org org{OrgId::generate(), checked_name("name", name), slug.value_or(slug_from(name)), time,
                time};
  if (org.slug.empty() || org.slug.size() > 128 || org.slug != slug_from(org.slug)) {
    throw invalid_field("slug", "must be up to 128 lower-case letters, digits and single hyphens");
  }
  co_await store_.write([&](Records& records) {
    if (records.orgs.find_by_slug(org.slug))
      throw Error(Code::conflict, "the slug ", quote(org.slug), " is taken");
    records.orgs.save(org);
  });
  co_return org;
}

Task<Org> Accounts::org(OrgId id) {
  return store_.read([id = std::move(id)](Records& records) { return require_org(records, id); });
}

Task<std::vector<Org>> Accounts::orgs() {
  return store_.read([](Records& records) { return records.orgs.list(); });
}

Task<Org> Accounts::rename_org(OrgId id, std::string name) {
  co_return co_await store_.write([&](Records& records) {
    Org org = require_org(records, id);
    org.name = checked_name("name", name);
    org.updated_at = now();
    records.orgs.save(org);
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
    if (records.users.find_by_email(email))
      throw Error(Code::conflict, quote(email), " has an account already");
    records.users.save(user);
  });
  co_return user;
}

Task<std::vector<User>> Accounts::users(OrgId org) {
  return store_.read([org = std::move(org)](Records& records) {
    return records.users.list(require_org(records, org).id);
  });
}

Task<User> Accounts::user(UserId id) {
  co_return co_await store_.read([&](Records& records) { return require_user(records, id); });
}

Task<User> Accounts::change_user(UserId id, UserChange change) {
  std::optional<std::string> hash;
  if (change.password) hash = co_await hash_new_password(std::move(*change.password));
  User changed = co_await store_.write([&](Records& records) {
    User user = require_user(records, id);
    if (change.role == Role::member) refuse_if_root(user);
    user.role = change.role.value_or(user.role);
    if (change.display_name) user.display_name = checked_name("display_name", *change.display_name);
    if (hash) {
      user.password_hash = hash;
      records.logins.remove_all_for(user);
    }
    user.updated_at = now();
    records.users.save(user);
    return user;
  });
  if (hash) revocations_.notify_all();
  co_return changed;
}

Task<User> Accounts::remove_user(UserId id) {
  User removed = co_await store_.write([&](Records& records) {
    User user = require_user(records, id);
    refuse_if_root(user);
    records.users.remove(user);
    return user;
  });
  revocations_.notify_all();
  co_return removed;
}

Task<Accounts::IssuedKey> Accounts::create_key(OrgId org, UserId user, std::string name,
                                               std::vector<Surface> surfaces) {
  co_return co_await store_.write([&](Records& records) {
    require_org(records, org);
    const std::optional<User> owner = records.users.find(user);
    if (!owner || owner->org_id != org)
      throw invalid_field("user_id", "must name a user of organisation ", org);
    const std::string secret = new_secret();
    const ApiKey key = new_key(*owner, checked_name("name", name), secret, surfaces);
    records.api_keys.save(key);
    return IssuedKey{key, secret, owner->email};
  });
}

Task<std::vector<Accounts::IssuedKey>> Accounts::keys(OrgId org, bool include_revoked) {
  co_return co_await store_.read([&](Records& records) {
    std::vector<IssuedKey> listed;
    for (const ApiKey& key : records.api_keys.list(require_org(records, org).id)) {
      if (key.revoked_at && !include_revoked) continue;
      listed.push_back({key, "", referenced(records.users.find(key.created_by)).email});
    }
    return listed;
  });
}

Task<Accounts::IssuedKey> Accounts::revoke_key(OrgId org, KeyId id) {
  IssuedKey revoked;
  co_await store_.write([&](Records& records) {
    std::optional<ApiKey> key = records.api_keys.find(id);
    if (!key || key->org_id != org) throw Error(Code::not_found, "there is no key ", id);
    revoked = {*key, "", referenced(records.users.find(key->created_by)).email};
    if (key->revoked_at) return;
    key->revoked_at = key->updated_at = now();
    records.api_keys.save(*key);
    records.token_grants.revoke_without_issuer(org);
  });
  revocations_.notify_all();
  co_return revoked;
}

}  // namespace space::control
