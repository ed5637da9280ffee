#pragma once

#include <optional>
#include <vector>

#include "base/enums.hpp"
#include "base/time.hpp"
#include "model/ids.hpp"

namespace space {

struct Cluster {
  std::string id;
  std::string name;
  OrgId managing_org_id;
  std::string cursor_key;  // Signs page cursors.
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(Cluster, (), (id, name, managing_org_id, cursor_key, created_at))

struct Org {
  OrgId id;
  std::string name;
  std::string slug;
  Time created_at;
  Time updated_at;
  // Set if this stands for one federated subject, for whom a key of that organisation acts.
  std::optional<OrgId> federated_by;
};
BOOST_DESCRIBE_STRUCT(Org, (), (id, name, slug, created_at, updated_at, federated_by))

BOOST_DEFINE_FIXED_ENUM_CLASS(Role, uint8_t, member, organization_admin)

struct User {
  UserId id;
  OrgId org_id;
  std::string email;  // In lower case.
  std::string display_name;
  Role role = Role::member;
  std::optional<std::string> password_hash;  // Without one, the user cannot log in.
  Time created_at;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(User, (),
                      (id, org_id, email, display_name, role, password_hash, created_at,
                       updated_at))

struct Login {
  std::string token_hash;
  UserId user_id;
  Time expires_at;
};
BOOST_DESCRIBE_STRUCT(Login, (), (token_hash, user_id, expires_at))

// The credential with which a token was fetched: the id of a key, or the hash of a login's token.
// The token ends with it. It is empty for the tokens of version 0.1, which did not record it.
using Issuer = std::string;

// The APIs that a credential may be good for. Keys are good for some; only logins for `auth`.
BOOST_DEFINE_FIXED_ENUM_CLASS(Surface, uint8_t, native, ecw, admin, auth)

struct ApiKey {
  KeyId id;
  OrgId org_id;
  UserId created_by;
  std::string name;
  std::string secret_hash;
  std::vector<Surface> surfaces;
  std::optional<Time> last_used_at;
  std::optional<Time> revoked_at;
  Time created_at;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(ApiKey, (),
                      (id, org_id, created_by, name, secret_hash, surfaces, last_used_at,
                       revoked_at, created_at, updated_at))

}  // namespace space
