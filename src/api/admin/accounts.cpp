#include "api/admin/routes.hpp"
#include "api/request.hpp"
#include "base/field.hpp"

namespace space::api::admin {
namespace {

json::value key_view(const control::Accounts::IssuedKey& issued) {
  const ApiKey& key = issued.key;
  return json::object{{"id", key.id.str()},
                      {"org_id", key.org_id.str()},
                      {"name", key.name},
                      {"created_by", key.created_by.str()},
                      {"created_by_email", issued.creator_email},
                      {"allowed_surfaces", to_json(key.surfaces)},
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

Task<> create_org(Call& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.refuse_others({"name", "slug"});
  const Org org = co_await call.services.accounts.create_org(
      request["name"].as<std::string>(), request["slug"].optional<std::string>());
  co_await call.reply(201, org_view(org));
}

Task<> list_orgs(Call& call) {
  const auto orgs = co_await call.services.accounts.orgs();
  co_await call.reply(200, array_of(orgs, org_view));
}

Task<> get_org(Call& call) {
  const Org org = co_await call.services.accounts.org(call.id<OrgId>("org"));
  co_await call.reply(200, org_view(org));
}

Task<> create_user(Call& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.refuse_others({"email", "password", "display_name", "role"});
  const auto role = parse_enum<Role>(request["role"].value_or<std::string>("member"));
  if (!role) throw request["role"].wrong_shape(R"("member" or "organization_admin")");
  control::NewUser details{request["email"].as<std::string>(),
                           request["password"].as<std::string>(),
                           request["display_name"].value_or<std::string>(""), *role};
  const User user =
      co_await call.services.accounts.create_user(call.id<OrgId>("org"), std::move(details));
  co_await call.reply(201, user_view(user));
}

Task<> list_users(Call& call) {
  const auto users = co_await call.services.accounts.users(call.id<OrgId>("org"));
  co_await call.reply(200, array_of(users, user_view));
}

Task<> create_key(Call& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.refuse_others({"name", "allowed_surfaces", "user_id"});
  const auto named_user = request["user_id"].optional<std::string>();
  const UserId user = named_user ? UserId::parse(*named_user) : call.caller.user.id;
  const auto issued = co_await call.services.accounts.create_key(
      call.id<OrgId>("org"), user, request["name"].as<std::string>(),
      parse_surfaces(request["allowed_surfaces"]));
  call.http.always.add("cache-control", "no-store");
  co_await call.reply(201, json::object{{"api_key", key_view(issued)}, {"secret", issued.secret}});
}

Task<> list_keys(Call& call) {
  const std::string_view revoked = call.http.query("include_revoked").value_or("false");
  const auto keys = co_await call.services.accounts.keys(call.id<OrgId>("org"),
                                                         revoked != "false" && revoked != "0");
  co_await call.reply(200, array_of(keys, key_view));
}

Task<> revoke_key(Call& call) {
  co_await call.services.accounts.revoke_key(call.id<OrgId>("org"), call.id<KeyId>("key"));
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
  routes.add("GET", "/orgs", list_orgs);
  routes.add("POST", "/orgs", create_org);
  routes.add("GET", "/orgs/{org}", get_org);
  routes.add("GET", "/orgs/{org}/users", list_users);
  routes.add("POST", "/orgs/{org}/users", create_user);
  routes.add("GET", "/orgs/{org}/api-keys", list_keys);
  routes.add("POST", "/orgs/{org}/api-keys", create_key);
  routes.add("DELETE", "/orgs/{org}/api-keys/{key}", revoke_key);
}

}  // namespace space::api::admin
