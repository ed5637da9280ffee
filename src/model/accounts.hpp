#pragma once

#include <optional>
#include <vector>

#include "base/enums.hpp"
#include "base/time.hpp"
#include "model/ids.hpp"

namespace space {

// The identity of one installation, whether it has one host or many.
struct Cluster {
  std::string id;
  std::string name;
  // The organisation that administers the installation.
  OrgId managing_org_id;
  std::string cursor_key;  // The secret key that signs paging cursors.
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(Cluster, (), (id, name, managing_org_id, cursor_key, created_at))

// An organisation: the tenant that owns users, keys, sandboxes and templates.
struct Org {
  OrgId id;
  std::string name;
  std::string slug;
  Time created_at;
  Time updated_at;
  // Set if this is a hidden organisation that stands for one federated subject (an end user of
  // another service). The value is the organisation whose API keys act for that subject.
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
  std::optional<std::string> password_hash;  // A user without a password cannot log in.
  Time created_at;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(User, (),
                      (id, org_id, email, display_name, role, password_hash, created_at,
                       updated_at))

// A user's login session. Only the hash of its bearer token is stored.
struct Login {
  std::string token_hash;
  UserId user_id;
  Time expires_at;
};
BOOST_DESCRIBE_STRUCT(Login, (), (token_hash, user_id, expires_at))

// Identifies who fetched a token: the id of an API key, or the hash of a login's token. The token
// becomes invalid when that key or login does. Empty for tokens from version 0.1, which did not
// record their issuer.
using Issuer = std::string;

// The APIs that a key or login may call. `ecw` is the E2B-compatible API. An API key lists its
// surfaces, and only a login may call `auth`.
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
