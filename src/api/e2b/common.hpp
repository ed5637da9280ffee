#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "api/request.hpp"
#include "api/routes.hpp"

// The E2B-compatible API, which lets E2B's SDKs work against SPACE unchanged. This header has the
// helpers that its handlers share.
namespace space::api::e2b {

// envd is E2B's guest agent, which SPACE emulates (see envd.hpp).
constexpr const char* kEnvdVersion = "0.6.13";
constexpr int64_t kEnvdPort = 49983;
constexpr int64_t kInterpreterPort = 49999;

void add_sandbox_routes(Routes& routes);
void add_listing_routes(Routes& routes);
void add_snapshot_routes(Routes& routes);
void add_template_routes(Routes& routes);
void add_secret_routes(Routes& routes);
void add_event_routes(Routes& routes);
void add_volume_routes(Routes& routes);

// Responds with {"code": STATUS, "message": …}, the format of nearly all of E2B's errors.
http::Response error_response(int status, std::string_view message, json::object more = {});
int status_of(const Error& error);

// Runs `work`. If it throws before the response has started, responds with `render(error)`.
Task<> with_error_response(http::Exchange& exchange, std::function<Task<>()> work,
                           std::function<http::Response(const Error&)> render);

inline std::string id_view(const SandboxId& id) { return compact_id('i', id.uuid()); }
std::optional<SandboxId> parse_id(std::string_view text);

using control::SignedTokens;
using control::TokenPurpose;

// Issues a signed token for a sandbox, a volume or an organisation. The token is tied to the
// caller's API key or login, and stops working when that is revoked.
template <class SomeId>
Task<std::string> token_for(const ApiCall& call, TokenPurpose purpose, const SomeId& id) {
  return call.services.tokens.issue(purpose, id.str(), call.caller.issuer);
}

// Returns "running" or "paused", the only states that E2B has. Returns nullopt for a sandbox that
// E2B's clients must not see: one that is still being created, has failed, is being deleted, or was
// not created through this API.
std::optional<std::string_view> state_view(const Sandbox& sandbox);

json::object summary_view(const Sandbox& sandbox);

// Returns the sandbox that the URL path names, after waiting for any state change in progress.
// Throws Code::not_found unless the sandbox belongs to the caller's organisation and `state_view`
// shows it.
Task<Sandbox> sandbox_of(const ApiCall& call);
Task<Sandbox> running_sandbox_of(const ApiCall& call);

// Returns a random idempotency key, for a request that is never replayed.
control::RequestKey unique_request_key();
// E2B's API is synchronous. `await_success` waits for an operation and throws if it fails, and
// `run_operation` starts an operation and then does the same.
Task<Operation> await_success(const Services& services, Operation operation);
Task<Operation> run_operation(const Services& services, Sandbox sandbox, OperationKind kind,
                              Arguments arguments = {});

// Parses "[namespace/]name[:tag]". E2B's tag `default` is SPACE's `latest`, so the two tag names
// are swapped in both directions.
TemplateRef parse_reference(std::string_view text);
std::string swap_default_tag(const std::string& tag);
// These have E2B's words. Harbor takes "does not exist" to mean a build that is still running, and
// waits for it, so only the error for a tag may say that.
Error no_template_error(const std::string& name);
Error no_tag_error(const TemplateRef& ref);
// Returns the release that `ref` names. If there is none, throws Code::not_found in E2B's words.
Task<Release> release_named(const ApiCall& call, TemplateRef ref);
// Returns the snapshots that match a "name[:tag]" reference, newest first. It searches only
// standalone snapshots, which outlive their sandboxes.
Task<std::vector<Snapshot>> snapshots_named(const ApiCall& call, std::string reference);

// Returns the page size from ?limit, and the position to continue from, from ?nextToken.
std::pair<size_t, store::Position> page_of(const http::Exchange& exchange);
// Responds with one page. If `found` has more than `limit` items, adds the X-Next-Token header.
template <class Item, class View>
Task<> reply_page(const ApiCall& call, const std::vector<Item>& found, size_t limit,
                  const View& view) {
  json::array page;
  for (size_t i = 0; i < std::min(found.size(), limit); ++i) page.push_back(view(found[i]));
  if (found.size() > limit)
    call.http.always.add("x-next-token", newest_first_key(found[limit - 1]));
  return call.reply(200, page);
}

// Translates E2B's network settings. Returns the equivalent SPACE network policy, and stores the
// settings in `profile` so that they can be shown to the client later.
Task<json::value> translate_network(const ApiCall& call, Field network,
                                    std::optional<bool> allows_internet, E2bProfile& profile);
// Adds the request's volume mounts to `spec`. Deletes any helper sandbox that has one of the
// volumes attached only to serve its files (see volumes.cpp).
Task<> add_volume_mounts(const ApiCall& call, Field mounts, SandboxSpec& spec);

}  // namespace space::api::e2b
