#pragma once

#include "control/accounts/accounts.hpp"
#include "control/accounts/secret_sealer.hpp"
#include "control/change_notifier.hpp"

namespace space::control {

// What a token opens: a sandbox's commands and files (`envd` is E2B's name for its agent), a
// sandbox's ports, a volume, or an upload. These names are part of the signed text, so renaming one
// invalidates all of its tokens.
BOOST_DEFINE_FIXED_ENUM_CLASS(TokenPurpose, uint8_t, envd, traffic, volume, upload)

// Issues and checks the access tokens of E2B's API. A token is the id of its resource, followed by
// a signature over that id, the token's purpose, and the API key or login that fetched it. So each
// caller has its own tokens, which end when its key or login is revoked.
//
// The tokens are not stored, but a grant records who has fetched them. A signed link carries only a
// hash of its token, so the server must be able to list the valid tokens and try each.
class SignedTokens {
 public:
  // Returns whether the request presents `token`, or a signature that was made with it.
  using IsShown = std::function<bool(const std::string& token)>;

  struct Check {
    TokenPurpose purpose;
    std::string resource_id;
    IsShown is_shown;
    Error refusal;
  };

  SignedTokens(store::Store& store, ChangeNotifier& changes, const SecretSealer& sealer)
      : store_(store), changes_(changes), sealer_(sealer) {}

  static IsShown equal_to(std::string_view shown);
  // Returns the 32 hex digits with which every token of that resource begins.
  static std::string prefix_for(std::string_view resource_id);

  // Returns the caller's token for a resource, which is always the same. Only the first call for a
  // resource and an issuer writes to the database.
  Task<std::string> issue(TokenPurpose purpose, std::string resource_id, Issuer issuer);
  // Runs `work` if the request presents a valid token, and cancels it if that token is revoked.
  // Throws `check.refusal` if the token is invalid or is revoked.
  Task<> guard(Check check, Task<> work);
  // Returns the sandbox whose access token the request presents. This tries the tokens of every
  // sandbox, which is expensive, so the searches are limited for each client `address`.
  Task<std::optional<SandboxId>> find_sandbox(IsShown is_shown, std::string address);

  // Publishes this server's revocations on the bus, so that every server closes the streams that
  // depend on them. Runs until cancelled.
  Task<> announce_revocations(Accounts& accounts);

 private:
  std::string sign(TokenPurpose purpose, const store::TokenGrant& grant) const;
  std::optional<store::TokenGrant> find_shown(TokenPurpose purpose,
                                              const std::vector<store::TokenGrant>& grants,
                                              const IsShown& is_shown) const;
  Task<> search_sandboxes(const IsShown& is_shown, std::optional<store::TokenGrant>& found);
  Task<> throw_when_revoked(ChangeNotifier::Watch& watch, store::TokenGrant grant, Error refusal);

  store::Store& store_;
  ChangeNotifier& changes_;
  const SecretSealer& sealer_;
  FairLimiter searches_{"links that name no sandbox", 1, 64};
};

}  // namespace space::control
