#include "control/accounts/signed_tokens.hpp"

namespace space::control {

using store::Records;
using store::TokenGrant;

namespace {

std::string_view uuid_in(std::string_view id) { return id.substr(id.find('_') + 1); }

}  // namespace

SignedTokens::IsShown SignedTokens::equal_to(std::string_view shown) {
  return
      [text = std::string{shown}](const std::string& token) { return secrets_equal(text, token); };
}

std::string SignedTokens::prefix_for(std::string_view resource_id) {
  return compact_id('i', uuid_in(resource_id)).substr(1);
}

std::string SignedTokens::sign(TokenPurpose purpose, const TokenGrant& grant) const {
  // A credential's secret cannot contain a NUL, so its fingerprint can never equal a signature.
  std::string text = cat(name_of(purpose), '\0', uuid_in(grant.resource_id));
  if (!grant.issuer.empty()) text += cat('\0', grant.issuer);
  return prefix_for(grant.resource_id) + sealer_.fingerprint(text).substr(0, 32);
}

std::optional<TokenGrant> SignedTokens::find_shown(TokenPurpose purpose,
                                                   const std::vector<TokenGrant>& grants,
                                                   const IsShown& is_shown) const {
  for (const TokenGrant& grant : grants) {
    if (is_shown(sign(purpose, grant))) return grant;
  }
  return std::nullopt;
}

Task<std::string> SignedTokens::issue(TokenPurpose purpose, std::string resource_id,
                                      Issuer issuer) {
  const TokenGrant grant{resource_id, issuer};
  const bool is_on_record = co_await store_.look_up([&](Records& records) {
    return std::ranges::count(records.token_grants.valid_for(resource_id), issuer,
                              &TokenGrant::issuer) > 0;
  });
  if (!is_on_record)
    co_await store_.write([&](Records& records) { records.token_grants.save(grant); });
  co_return sign(purpose, grant);
}

Task<> SignedTokens::guard(Check check, Task<> work) {
  // A watch on the empty id wakes only for messages that concern all sandboxes, such as
  // revocations.
  ChangeNotifier::Watch watch{changes_, SandboxId{}};
  const std::vector<TokenGrant> grants = co_await store_.look_up(
      [&](Records& records) { return records.token_grants.valid_for(check.resource_id); });
  const std::optional<TokenGrant> shown = find_shown(check.purpose, grants, check.is_shown);
  if (!shown) throw Error{check.refusal};
  co_await race(std::move(work), throw_when_revoked(watch, *shown, check.refusal));
}

Task<> SignedTokens::throw_when_revoked(ChangeNotifier::Watch& watch, TokenGrant grant,
                                        Error refusal) {
  const auto has_ended = [&](Records& records) { return !records.token_grants.is_valid(grant); };
  co_await until_changed_to(store_, watch, has_ended);
  throw Error{refusal};
}

Task<std::optional<SandboxId>> SignedTokens::find_sandbox(IsShown is_shown, std::string address) {
  std::optional<TokenGrant> found;
  co_await searches_.run(std::move(address), search_sandboxes(is_shown, found));
  co_return found ? std::optional{SandboxId::parse(found->resource_id)} : std::nullopt;
}

Task<> SignedTokens::search_sandboxes(const IsShown& is_shown, std::optional<TokenGrant>& found) {
  const std::vector<TokenGrant> grants = co_await store_.read(
      [](Records& records) { return records.token_grants.valid_for_all_sandboxes(); });
  found = co_await offload([&] { return find_shown(TokenPurpose::envd, grants, is_shown); });
}

Task<> SignedTokens::announce_revocations(Accounts& accounts) {
  for (;;) {
    co_await accounts.next_revocation();
    changes_.publish_revocation();
  }
}

}  // namespace space::control
