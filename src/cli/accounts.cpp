#include "cli/accounts.hpp"

#include "cli/framework/console.hpp"
#include "cli/framework/input.hpp"
#include "cli/client/lookup.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

int show_orgs(const json::value& orgs, Format format) {
  return show(orgs, format, {{"ID", "id"}, {"SLUG", "slug"}, {"NAME", "name"}});
}

int show_users(const json::value& users, Format format) {
  return show(users, format,
              {{"ID", "id"}, {"EMAIL", "email"}, {"ROLE", "role"}, {"NAME", "display_name"}});
}

Task<std::string> path_of_org(ApiClient& api, const AccountOptions& options) {
  co_return "/orgs/" + co_await find_org(api, options.org);
}

Task<std::string> find_user(ApiClient& api, const AccountOptions& options) {
  const std::string org = co_await path_of_org(api, options);
  const json::value users = co_await api.admin("GET", org + "/users");
  co_return text_at(pick(users.as_array(), options.user, "user", {"email"}), "id");
}

// A key acts as a user, and the caller belongs to no organisation but the managing one.
Task<json::value> owner_of_key(ApiClient& api, const AccountOptions& options, std::string org) {
  if (!options.user.empty()) co_return json::value(co_await find_user(api, options));
  if (org == "/orgs/" + co_await find_org(api, "")) co_return nullptr;
  const json::value users = co_await api.admin("GET", org + "/users");
  if (users.as_array().size() == 1) co_return users.at(0).at("id");
  throw Error(Code::invalid_argument, "a key belongs to a user: ",
              users.as_array().empty() ? "first run `space user create`" : "name one with --user");
}

}  // namespace

Task<int> org_list(ClientOptions client, AccountOptions /*options*/, Format format) {
  ApiClient api{client};
  co_return show_orgs(co_await api.admin("GET", "/orgs"), format);
}

Task<int> org_create(ClientOptions client, AccountOptions options, Format format) {
  ApiClient api{client};
  json::object body{{"name", options.name}};
  if (!options.slug.empty()) body["slug"] = options.slug;
  co_return show_orgs(co_await api.admin("POST", "/orgs", body), format);
}

Task<int> org_rename(ClientOptions client, AccountOptions options, Format format) {
  ApiClient api{client};
  const std::string org = co_await path_of_org(api, options);
  const json::object body{{"name", options.name}};
  co_return show_orgs(co_await api.admin("PATCH", org, body), format);
}

Task<int> user_list(ClientOptions client, AccountOptions options, Format format) {
  ApiClient api{client};
  const std::string org = co_await path_of_org(api, options);
  co_return show_users(co_await api.admin("GET", org + "/users"), format);
}

Task<int> user_create(ClientOptions client, AccountOptions options, Format format) {
  ApiClient api{client};
  const std::string org = co_await path_of_org(api, options);
  const json::object body{{"email", options.user},
                          {"password", read_password()},
                          {"display_name", options.name},
                          {"role", options.role}};
  co_return show_users(co_await api.admin("POST", org + "/users", body), format);
}

Task<int> user_set_role(ClientOptions client, AccountOptions options, Format format) {
  ApiClient api{client};
  const std::string user = co_await find_user(api, options);
  const json::object body{{"role", options.role}};
  co_return show_users(co_await api.admin("PUT", cat("/users/", user, "/role"), body), format);
}

Task<int> user_set_password(ClientOptions client, AccountOptions options, Format format) {
  ApiClient api{client};
  const std::string user = co_await find_user(api, options);
  const json::object body{{"password", read_password()}};
  co_return show_users(co_await api.admin("PATCH", "/users/" + user, body), format);
}

Task<int> user_delete(ClientOptions client, AccountOptions options, Format /*format*/) {
  ApiClient api{client};
  const std::string user = co_await find_user(api, options);
  co_await api.admin("DELETE", "/users/" + user);
  co_return 0;
}

Task<int> key_list(ClientOptions client, AccountOptions options, Format format) {
  ApiClient api{client};
  const std::string org = co_await path_of_org(api, options);
  const std::string path =
      org + (options.includes_revoked ? "/api-keys?include_revoked=true" : "/api-keys");
  co_return show(co_await api.admin("GET", path), format,
                 {{"ID", "id"},
                  {"NAME", "name"},
                  {"USER", "created_by_email"},
                  {"SURFACES", "allowed_surfaces"},
                  {"LAST USED", "last_used_at"},
                  {"REVOKED", "revoked_at"}});
}

Task<int> key_create(ClientOptions client, AccountOptions options, Format format) {
  ApiClient api{client};
  const std::string org = co_await path_of_org(api, options);
  json::object body{{"name", options.name}, {"allowed_surfaces", to_json(options.surfaces)}};
  body["user_id"] = co_await owner_of_key(api, options, org);
  const json::value issued = co_await api.admin("POST", org + "/api-keys", body);
  print(format == Format::json ? to_text(issued) : text_at(issued, "secret"));
  co_return 0;
}

Task<int> key_revoke(ClientOptions client, AccountOptions options, Format /*format*/) {
  ApiClient api{client};
  const std::string path = co_await path_of_org(api, options) + "/api-keys";
  const json::value keys = co_await api.admin("GET", path);
  const json::value key = pick(keys.as_array(), options.name, "key", {"name"});
  co_await api.admin("DELETE", cat(path, '/', text_at(key, "id")));
  co_return 0;
}

Task<int> audit(ClientOptions client, AccountOptions options, Format format) {
  ApiClient api{client};
  const json::value page = co_await api.admin("GET", cat("/audit-events?limit=", options.limit));
  co_return show(page.at("data"), format,
                 {{"TIME", "created_at"},
                  {"WHO", "actor_email"},
                  {"ACTION", "action"},
                  {"STATUS", "status"},
                  {"FROM", "address"},
                  {"PATH", "path"}});
}

}  // namespace space::cli
