#pragma once

#include "control/accounts/fair_limiter.hpp"
#include "control/accounts/login_throttle.hpp"
#include "store/store.hpp"

namespace space::control {

// Some of E2B's clients insist on this before a key, and it is no part of the key.
constexpr std::string_view kE2bKeyPrefix = "e2b_";

// Who is calling. A service key acts as the user who it was made for.
struct Principal {
  User user;
  std::optional<KeyId> key;
  std::optional<OrgId> subject;  // The outside subject that it acts for, whose things are its own.
  Issuer issuer;                 // Of the tokens that it fetches.

  const OrgId& org() const { return subject ? *subject : user.org_id; }
};

struct NewUser {
  std::string email;
  std::string password;
  std::string display_name;
  Role role = Role::member;
};

// What is left out stays as it is.
struct UserChange {
  std::optional<std::string> display_name;
  std::optional<std::string> password;  // A new one ends their logins.
  std::optional<Role> role;
};

// Organisations, users and their credentials. Only hashes of tokens and passwords are stored.
class Accounts {
 public:
  struct LoggedIn {
    std::string token;
    User user;
    Org org;
  };
  struct IssuedKey {
    ApiKey key;
    std::string secret;  // Empty in a listing: it is shown once.
    std::string creator_email;
  };

  // `federating` lists the keys that may act for outside subjects.
  Accounts(store::Store& store, std::vector<KeyId> federating)
      : store_(store), federating_(std::move(federating)) {}

  // On first start, makes the managing organisation and its admin, root@local, who has a password
  // only if one is given. Returns a key of theirs for every API: `known_key` if that still works.
  Task<std::string> bootstrap(std::string known_key, std::optional<std::string> root_password);
  const Cluster& cluster() const { return cluster_; }

  // Throws Code::unauthorized, or Code::forbidden for the admin API and someone who is no admin.
  Task<Principal> authenticate(std::string_view token, Surface surface);
  // Each subject gets an organisation of its own, out of everyone's sight, so every rule about
  // organisations holds for subjects too. Throws Code::forbidden unless the caller may federate.
  Task<Principal> federate(Principal caller, std::string subject_org, std::string subject_user);

  // Whether this is a key or a login token, and so must not be shown to anyone.
  Task<bool> is_credential(std::string text);
  Task<LoggedIn> log_in(std::string email, std::string password, std::string address);
  Task<> log_out(std::string_view token);

  Task<Org> create_org(std::string name, std::optional<std::string> slug);
  Task<Org> org(OrgId id);
  Task<std::vector<Org>> orgs();
  Task<Org> rename_org(OrgId id, std::string name);
  Task<User> create_user(OrgId org, NewUser request);
  Task<std::vector<User>> users(OrgId org);
  Task<User> user(UserId id);
  // root@local stays an admin, so that no one can lock everyone out.
  Task<User> change_user(UserId id, UserChange change);
  Task<User> remove_user(UserId id);

  Task<IssuedKey> create_key(OrgId org, UserId user, std::string name,
                             std::vector<Surface> surfaces);
  Task<std::vector<IssuedKey>> keys(OrgId org, bool include_revoked);
  Task<> revoke_key(OrgId org, KeyId id);
  // Returns when this server next ends a key or a login.
  Task<> next_revocation() { return revocations_.wait(); }

 private:
  Task<> record_key_use(KeyId id);
  Task<std::string> hash_new_password(std::string password);

  store::Store& store_;
  std::vector<KeyId> federating_;
  Cluster cluster_;
  LoginThrottle throttle_;
  Notifier revocations_;
  FairLimiter hashing_{"logins", 2, 16};  // Hashing is slow and large on purpose.
};

}  // namespace space::control
