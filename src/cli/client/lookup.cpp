#include "cli/client/lookup.hpp"

#include "protocol/messages.hpp"

namespace space::cli {
namespace {

// The fewest characters that may abbreviate an id. Fewer would match by accident too easily.
constexpr size_t kMinPrefix = 4;

std::string_view without_type_prefix(std::string_view id) { return id.substr(id.find('_') + 1); }

// Returns whether `wanted` is a prefix or a suffix of `id`. Suffixes count because ids begin with a
// timestamp and so differ most at the end, which is also the part that the web console shows.
bool abbreviates(std::string_view wanted, std::string_view id) {
  return without_type_prefix(wanted).size() >= kMinPrefix &&
         (id.starts_with(wanted) || without_type_prefix(id).starts_with(wanted) ||
          id.ends_with(wanted));
}

}  // namespace

json::value find_by_name_or_id(const json::array& items, std::string_view wanted,
                               std::string_view kind, std::initializer_list<const char*> names,
                               const char* id_field) {
  wanted = trim(wanted);
  const std::string lower = to_lower(wanted);
  const auto has_name = [&](const json::value& item, const auto& fits) {
    return std::ranges::any_of(names, [&](const char* key) {
      return item.at(key).is_string() && fits(text_at(item, key));
    });
  };
  // The kinds of match, from the most exact to the least. The first kind that matches any item
  // decides.
  const std::array<std::function<bool(const json::value&)>, 4> tests{
      [&](const auto& item) { return text_at(item, id_field) == lower; },
      [&](const auto& item) { return has_name(item, [&](auto name) { return name == wanted; }); },
      [&](const auto& item) {
        return has_name(item, [&](auto name) { return to_lower(name) == lower; });
      },
      [&](const auto& item) { return abbreviates(lower, text_at(item, id_field)); }};
  for (const auto& test : tests) {
    const auto count = std::ranges::count_if(items, test);
    if (count == 1) return *std::ranges::find_if(items, test);
    if (count > 1)
      throw Error(Code::invalid_argument, quote(wanted), " fits ", count, " of those in `space ",
                  kind, " list`: give an id");
  }
  throw Error(Code::not_found, "there is no ", kind, ' ', quote(wanted), ": see `space ", kind,
              " list`, and give ", std::empty(names) ? "an id" : "a name, an id", ", or ",
              kMinPrefix, " or more characters of one");
}

Task<std::string> find_sandbox(ApiClient& api, std::string wanted) {
  if (SandboxId::is_valid(trim(wanted))) co_return trim(wanted);
  const json::array sandboxes = co_await api.list("/sandboxes");
  co_return text_at(find_by_name_or_id(sandboxes, wanted, "sandbox", {"name"}), "id");
}

Task<std::string> find_process(ApiClient& api, std::string sandbox, std::string wanted) {
  wanted = trim(wanted);
  if (SessionId::is_valid(wanted) || wanted.starts_with(protocol::app_process_id("")))
    co_return wanted;
  json::array commands = co_await api.list(sandbox_path(sandbox) + "/commands");
  const auto is_other = [&](const json::value& command) {
    return !abbreviates(to_lower(wanted), text_at(command, "process_id"));
  };
  commands.erase(std::remove_if(commands.begin(), commands.end(), is_other), commands.end());
  if (commands.size() > 1)
    throw Error(Code::invalid_argument, quote(wanted), " fits ", commands.size(),
                " of the commands in `space history`: give an id");
  co_return commands.empty() ? protocol::app_process_id(wanted)
                             : text_at(commands[0], "process_id");
}

Task<std::string> find_org(ApiClient& api, std::string wanted) {
  if (wanted.empty()) co_return text_at(co_await api.admin("GET", "/cluster"), "managing_org_id");
  const json::value orgs = co_await api.admin("GET", "/orgs");
  co_return text_at(find_by_name_or_id(orgs.as_array(), wanted, "org", {"slug", "name"}), "id");
}

Task<json::value> find_credential(ApiClient& api, std::string name) {
  const json::array credentials = co_await api.list("/credential-references");
  co_return find_by_name_or_id(credentials, name, "credential", {"name"},
                               "credential_reference_id");
}

Task<std::string> find_org_path(ApiClient& api, std::string wanted) {
  co_return "/orgs/" + co_await find_org(api, std::move(wanted));
}

Task<std::string> find_user(ApiClient& api, std::string org, std::string wanted) {
  const std::string org_path = co_await find_org_path(api, std::move(org));
  const json::value users = co_await api.admin("GET", org_path + "/users");
  co_return text_at(find_by_name_or_id(users.as_array(), wanted, "user", {"email"}), "id");
}

}  // namespace space::cli
