#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "api/request.hpp"
#include "api/routes.hpp"

namespace space::api::e2b {

constexpr const char* kEnvdVersion = "0.6.13";
constexpr int64_t kEnvdPort = 49983;
constexpr int64_t kInterpreterPort = 49999;

void add_sandbox_routes(Routes& routes);
void add_listing_routes(Routes& routes);
void add_snapshot_routes(Routes& routes);
void add_template_routes(Routes& routes);
void add_secret_routes(Routes& routes);
void add_volume_routes(Routes& routes);

// {"code": STATUS, "message": …}, which is the shape of nearly every error.
http::Response error_response(int status, std::string_view message, json::object more = {});
int status_of(const Error& error);

// Runs `work`, and answers with `render` if that fails before it has answered.
Task<> with_error_response(http::Exchange& exchange, std::function<Task<>()> work,
                           std::function<http::Response(const Error&)> render);

inline std::string id_view(const SandboxId& id) { return compact_id('i', id.uuid()); }
std::optional<SandboxId> parse_id(std::string_view text);

using control::SignedTokens;
using control::TokenPurpose;

// The caller's own token for a sandbox, a volume or an organisation.
template <class SomeId>
Task<std::string> token_for(const ApiCall& call, TokenPurpose purpose, const SomeId& id) {
  return call.services.tokens.issue(purpose, id.str(), call.caller.issuer);
}

// E2B knows only "running" and "paused". In any other state a sandbox is gone, or not yet there.
std::optional<std::string_view> state_view(const Sandbox& sandbox);

json::object summary_view(const Sandbox& sandbox);

// The one that the path names, once whatever is being done to it has ended. Only E2B's own are
// found.
Task<Sandbox> sandbox_of(const ApiCall& call);
Task<Sandbox> running_sandbox_of(const ApiCall& call);

// Each carries an operation through, and throws its failure.
control::RequestKey unique_request_key();
Task<Operation> await_success(const Services& services, Operation operation);
Task<Operation> run_operation(const Services& services, Sandbox sandbox, OperationKind kind,
                              Arguments arguments = {});

// "[namespace/]name[:tag]". Their default tag is our `latest`, and the other way round.
TemplateRef parse_reference(std::string_view text);
std::string swap_default_tag(const std::string& tag);
// Those that a reference names, newest first.
Task<std::vector<Snapshot>> snapshots_named(const ApiCall& call, std::string reference);

// `limit`, and the position that `nextToken` stands for.
std::pair<size_t, store::Position> page_of(const http::Exchange& exchange);
// `found` holds one more than a page, if there is more.
template <class Item, class View>
Task<> reply_page(const ApiCall& call, const std::vector<Item>& found, size_t limit,
                  const View& view) {
  json::array page;
  for (size_t i = 0; i < std::min(found.size(), limit); ++i) page.push_back(view(found[i]));
  if (found.size() > limit)
    call.http.always.add("x-next-token", newest_first_key(found[limit - 1]));
  return call.reply(200, page);
}

// Fills in the profile's network, and returns the policy that means the same.
Task<json::value> translate_network(const ApiCall& call, Field network,
                                    std::optional<bool> allows_internet, E2bProfile& profile);
// Resolves the volumes' names, and takes them from the sandboxes that serve their content.
Task<> add_volume_mounts(const ApiCall& call, Field mounts, SandboxSpec& spec);

}  // namespace space::api::e2b
