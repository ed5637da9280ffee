#pragma once

#include "model/accounts.hpp"

namespace space::store {

class Connection;

// Records that an API key or a login has fetched the signed tokens of a resource. The resource is a
// sandbox, a volume, or an organisation (for its upload links).
struct TokenGrant {
  std::string resource_id;
  Issuer issuer;
};
BOOST_DESCRIBE_STRUCT(TokenGrant, (), (resource_id, issuer))

// Queries on token grants, which tie a signed token to the API key or login that fetched it.
class TokenGrantRecords {
 public:
  explicit TokenGrantRecords(Connection& db) : db_(db) {}

  void save(const TokenGrant& grant);
  // Returns the resource's grants whose API key or login is still valid, and any that has no
  // issuer.
  std::vector<TokenGrant> valid_for(const std::string& resource_id);
  // Like `valid_for`, for every sandbox that has not been deleted.
  std::vector<TokenGrant> valid_for_all_sandboxes();
  // Returns whether the API key or login that fetched the token is still valid. A grant with no
  // issuer is valid for as long as it is on record.
  bool is_valid(const TokenGrant& grant);
  // Revokes the organisation's tokens from version 0.1. That version did not record who fetched a
  // token, so any of the organisation's keys or logins may have done so.
  void revoke_without_issuer(const OrgId& org);
  // Removes the grants whose issuer is invalid at `time`, or whose resource no longer exists.
  void remove_stale(Time time);

 private:
  Connection& db_;
};

}  // namespace space::store
