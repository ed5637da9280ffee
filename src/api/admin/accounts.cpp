#include "api/admin/routes.hpp"
#include "api/request.hpp"
#include "base/field.hpp"

namespace space::api::admin {
namespace {

json::object key_detail(const control::Accounts::IssuedKey& issued) {
  return {{"api_key_id", issued.key.id.str()},
          {"name", issued.key.name},
          {"email", issued.creator_email}};
}

json::value key_view(const ApiCall& call, const control::Accounts::IssuedKey& issued) {
  const ApiKey& key = issued.key;
  return json::object{{"id", key.id.str()},
                      {"org_id", key.org_id.str()},
                      {"name", key.name},
                      {"created_by", key.created_by.str()},
                      {"created_by_email", issued.creator_email},
                      {"allowed_surfaces", to_json(key.surfaces)},
                      {"current", call.caller.key == key.id},
                      {"last_used_at", time_view(key.last_used_at)},
                      {"revoked_at", time_view(key.revoked_at)},
                      {"created_at", time_view(key.created_at)},
                      {"updated_at", time_view(key.updated_at)}};
}

template <class Item, class View>
json::array array_of(const std::vector<Item>& items, const View& view) {
  json::array array;
  for (const Item& item : items) array.push_back(view(item));
  return array;
}

std::vector<Surface> parse_surfaces(const Field& field) {
  std::vector<Surface> surfaces;
  for (const std::string& name : field.as<std::vector<std::string>>()) {
    if (name != "native" && name != "ecw")
      throw field.wrong_shape(R"(a list of "native" and "ecw")");
    const Surface surface = name == "native" ? Surface::native : Surface::ecw;
    if (std::ranges::count(surfaces, surface) > 0)
      throw invalid_field(field.path(), "repeats ", name);
    surfaces.push_back(surface);
  }
  if (surfaces.empty()) throw invalid_field(field.path(), "must not be empty");
  return surfaces;
}

Role parse_role(const Field& field) {
  if (const auto role = parse_enum<Role>(field.as<std::string>())) return *role;
  throw field.wrong_shape(R"("member" or "organization_admin")");
}

json::object user_detail(const User& user) {
  return {{"user_id", user.id.str()}, {"email", user.email}, {"role", name_of(user.role)}};
}

Task<> create_org(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"name", "slug"});
  const Org org = co_await call.services.accounts.create_org(
      request["name"].as<std::string>(), request["slug"].optional<std::string>());
  call.audit_detail = {{"org_id", org.id.str()}, {"name", org.name}};
  co_await call.reply(201, org_view(org));
}

Task<> rename_org(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  Field{body}.reject_unknown_keys({"name"});
  const Org org = co_await call.services.accounts.rename_org(call.id<OrgId>("org"),
                                                             Field{body}["name"].as<std::string>());
  call.audit_detail["name"] = org.name;
  co_await call.reply(200, org_view(org));
}

Task<> list_orgs(ApiCall& call) {
  const auto orgs = co_await call.services.accounts.orgs();
  co_await call.reply(200, array_of(orgs, org_view));
}

Task<> get_org(ApiCall& call) {
  const Org org = co_await call.services.accounts.org(call.id<OrgId>("org"));
  co_await call.reply(200, org_view(org));
}

Task<> create_user(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"email", "password", "display_name", "role"});
  const Role role = request["role"] ? parse_role(request["role"]) : Role::member;
  control::NewUser details{request["email"].as<std::string>(),
                           request["password"].as<std::string>(),
                           request["display_name"].value_or<std::string>(""), role};
  // So that a refused attempt is named too.
  if (details.email.size() <= 512) call.audit_detail["email"] = details.email;
  const User user =
      co_await call.services.accounts.create_user(call.id<OrgId>("org"), std::move(details));
  call.audit_detail = user_detail(user);
  co_await call.reply(201, user_view(user));
}

Task<> get_user(ApiCall& call) {
  const User user = co_await call.services.accounts.user(call.id<UserId>("user"));
  co_await call.reply(200, user_view(user));
}

Task<> apply_to_user(ApiCall& call, control::UserChange change) {
  const bool sets_password = change.password.has_value();
  const User user =
      co_await call.services.accounts.change_user(call.id<UserId>("user"), std::move(change));
  call.audit_detail = user_detail(user);
  call.audit_detail["password_changed"] = sets_password;
  co_await call.reply(200, user_view(user));
}

Task<> update_user(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"display_name", "password"});
  control::UserChange change{request["display_name"].optional<std::string>(),
                             request["password"].optional<std::string>()};
  co_await apply_to_user(call, std::move(change));
}

Task<> set_role(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  Field{body}.reject_unknown_keys({"role"});
  control::UserChange change{.role = parse_role(Field{body}["role"])};
  co_await apply_to_user(call, std::move(change));
}

Task<> delete_user(ApiCall& call) {
  call.audit_detail =
      user_detail(co_await call.services.accounts.remove_user(call.id<UserId>("user")));
  co_await call.http.respond({204});
}

Task<> list_users(ApiCall& call) {
  const auto users = co_await call.services.accounts.users(call.id<OrgId>("org"));
  co_await call.reply(200, array_of(users, user_view));
}

Task<> create_key(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"name", "allowed_surfaces", "user_id"});
  const auto named_user = request["user_id"].optional<std::string>();
  const UserId user = named_user ? UserId::parse(*named_user) : call.caller.user.id;
  const auto issued = co_await call.services.accounts.create_key(
      call.id<OrgId>("org"), user, request["name"].as<std::string>(),
      parse_surfaces(request["allowed_surfaces"]));
  call.audit_detail = key_detail(issued);
  call.http.always.add("cache-control", "no-store");
  co_await call.reply(201,
                      json::object{{"api_key", key_view(call, issued)}, {"secret", issued.secret}});
}

Task<> list_keys(ApiCall& call) {
  const std::string_view revoked = call.http.query("include_revoked").value_or("false");
  const auto keys = co_await call.services.accounts.keys(call.id<OrgId>("org"),
                                                         revoked != "false" && revoked != "0");
  co_await call.reply(200, array_of(keys, std::bind_front(key_view, std::cref(call))));
}

Task<> revoke_key(ApiCall& call) {
  call.audit_detail = key_detail(
      co_await call.services.accounts.revoke_key(call.id<OrgId>("org"), call.id<KeyId>("key")));
  co_await call.http.respond({204});
}

}  // namespace

json::value user_view(const User& user) {
  return json::object{{"id", user.id.str()},
                      {"email", user.email},
                      {"display_name", user.display_name},
                      {"org_id", user.org_id.str()},
                      {"role", name_of(user.role)},
                      {"created_at", time_view(user.created_at)},
                      {"updated_at", time_view(user.updated_at)}};
}

json::value org_view(const Org& org) {
  return json::object{{"id", org.id.str()},
                      {"name", org.name},
                      {"slug", org.slug},
                      {"parent_id", nullptr},
                      {"theme_primary", nullptr},
                      {"theme_secondary", nullptr},
                      {"logo_url", nullptr},
                      {"byok_enabled", false},
                      {"snapshot_base_object_storage_uri", nullptr},
                      {"created_at", time_view(org.created_at)},
                      {"updated_at", time_view(org.updated_at)}};
}

void add_account_routes(Routes& routes) {
  routes.add("GET", "/orgs", list_orgs, {"listOrgs", "List organisations", "", 200, "Org[]"});
  routes.add("POST", "/orgs", create_org,
             {"createOrg", "Create an organisation", "CreateOrg", 201, "Org"});
  routes.add("GET", "/orgs/{org}", get_org, {"getOrg", "Get an organisation", "", 200, "Org"});
  routes.add("PATCH", "/orgs/{org}", rename_org,
             {"updateOrg", "Rename an organisation", "UpdateOrg", 200, "Org"});
  routes.add("GET", "/orgs/{org}/users", list_users,
             {"listUsers", "List an organisation's users", "", 200, "User[]"});
  routes.add("POST", "/orgs/{org}/users", create_user,
             {"createUser", "Create a user", "CreateUser", 201, "User"});
  routes.add("GET", "/users/{user}", get_user, {"getUser", "Get a user", "", 200, "User"});
  routes.add("PATCH", "/users/{user}", update_user,
             {"updateUser", "Change a user's name or password", "UpdateUser", 200, "User"});
  routes.add("PUT", "/users/{user}/role", set_role,
             {"setUserRole", "Change a user's role", "SetRole", 200, "User"});
  routes.add("DELETE", "/users/{user}", delete_user,
             {"deleteUser", "Delete a user, with their keys and logins", "", 204});
  routes.add("GET", "/orgs/{org}/api-keys", list_keys,
             {"listApiKeys", "List an organisation's keys", "include_revoked", 200, "ApiKey[]"});
  routes.add("POST", "/orgs/{org}/api-keys", create_key,
             {"createApiKey", "Create a key, whose secret is shown this once", "CreateApiKey", 201,
              "IssuedKey"});
  routes.add("DELETE", "/orgs/{org}/api-keys/{key}", revoke_key,
             {"revokeApiKey", "Revoke a key", "", 204});
}

}  // namespace space::api::admin
