#pragma once

#include "control/accounts/accounts.hpp"
#include "control/accounts/secret_sealer.hpp"
#include "control/change_notifier.hpp"

namespace space::control {

// These names are part of what is signed, so changing one ends its tokens.
BOOST_DEFINE_FIXED_ENUM_CLASS(TokenPurpose, uint8_t, envd, traffic, volume, upload)

// The tokens of E2B's API. Each is the id of its resource, followed by a signature of that id, its
// purpose and the key or login that fetched it. So each caller has tokens of its own, which end
// with its credential.
//
// The tokens are not stored, but who has fetched them is. A signed link shows only a hash of its
// token, so the server must be able to list the valid ones and try each.
class SignedTokens {
 public:
  // Whether a request shows this token, or a signature that was made with it.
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
  // The 32 digits with which every token of that resource begins.
  static std::string prefix_for(std::string_view resource_id);

  // The same caller always gets the same token. Only its first for a resource costs a commit.
  Task<std::string> issue(TokenPurpose purpose, std::string resource_id, Issuer issuer);
  // Runs `work` if the request shows a valid token, and cancels it when that token ends. Throws the
  // refusal in either case.
  Task<> guard(Check check, Task<> work);
  // Tries the access tokens of every sandbox, so each `address` has only a share of these searches.
  Task<std::optional<SandboxId>> find_sandbox(IsShown is_shown, std::string address);

  // Passes on each revocation to the open streams of all servers, until cancelled.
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
