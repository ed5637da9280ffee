#pragma once

#include "control/accounts/fair_limiter.hpp"
#include "control/accounts/login_throttle.hpp"
#include "store/store.hpp"

namespace space::control {

// Some of E2B's clients require API keys to begin with this prefix. It is not part of the key.
constexpr std::string_view kE2bKeyPrefix = "e2b_";

constexpr std::string_view kUnknownToken = "the token is unknown, expired or revoked";

// The authenticated caller of a request. An API key acts as the user for whom it was created.
struct Principal {
  User user;
  std::optional<KeyId> key;
  // Set when the caller acts for a user of an outside system (the x-space-federated-* headers). It
  // is the hidden organisation that owns that user's sandboxes.
  std::optional<OrgId> subject;
  // Identifies the key or login, whose revocation also ends the tokens that this caller fetches.
  Issuer issuer;

  const OrgId& org() const { return subject ? *subject : user.org_id; }
};

struct NewUser {
  std::string email;
  std::string password;
  std::string display_name;
  Role role = Role::member;
};

// An edit of a user. Members that are not set stay unchanged.
struct UserChange {
  std::optional<std::string> display_name;
  std::optional<std::string> password;  // A new password ends all of the user's logins.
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
    std::string secret;  // Empty in a listing, because a secret is shown only once.
    std::string creator_email;
  };

  // `federating` lists the API keys that may act for outside users. See `federate`.
  Accounts(store::Store& store, std::vector<KeyId> federating)
      : store_(store), federating_(std::move(federating)) {}

  // On the first start, creates the managing organisation and its admin, root@local, who has no
  // password until one is given. On any start, `root_password` replaces that password. Returns a
  // key of that admin that works on every API. This is `known_key`, unless that key has been
  // revoked or is malformed.
  Task<std::string> bootstrap(std::string known_key, std::optional<std::string> root_password);
  const Cluster& cluster() const { return cluster_; }

  // Returns the caller whose API key or login token this is. Throws Code::unauthorized if it is not
  // valid for `surface`, or Code::forbidden if someone who is not an admin of the managing
  // organisation calls the admin API.
  Task<Principal> authenticate(std::string_view token, Surface surface);
  // Returns `caller` acting for a subject, which is a user of an outside service. Each subject gets
  // a hidden organisation of its own, so everything that isolates organisations also isolates
  // subjects. Throws Code::forbidden unless the caller's key may federate.
  Task<Principal> federate(Principal caller, std::string subject_org, std::string subject_user);

  // Whether `text` is an API key or a login token, and so must not be shown to anyone.
  Task<bool> is_credential(std::string text);
  // Whether anyone can log in. On a new installation, no user has a password.
  Task<bool> has_any_password();
  // Returns nullopt for a wrong email or password.
  Task<std::optional<LoggedIn>> log_in(std::string email, std::string password,
                                       std::string address);
  Task<> log_out(std::string_view token);

  Task<Org> create_org(std::string name, std::optional<std::string> slug);
  Task<Org> org(OrgId id);
  Task<std::vector<Org>> orgs();
  Task<Org> rename_org(OrgId id, std::string name);
  Task<User> create_user(OrgId org, NewUser request);
  Task<std::vector<User>> users(OrgId org);
  Task<User> user(UserId id);
  // These two refuse to demote or remove root@local, so that the installation always has an admin.
  Task<User> change_user(UserId id, UserChange change);
  Task<User> remove_user(UserId id);

  Task<IssuedKey> create_key(OrgId org, UserId user, std::string name,
                             std::vector<Surface> surfaces);
  Task<std::vector<IssuedKey>> keys(OrgId org, bool include_revoked);
  Task<IssuedKey> revoke_key(OrgId org, KeyId id);
  // Waits until this server next revokes an API key or a login.
  Task<> next_revocation() { return revocations_.wait(); }

 private:
  Task<> record_key_use(KeyId id);
  Task<std::string> hash_new_password(std::string password);

  store::Store& store_;
  std::vector<KeyId> federating_;
  Cluster cluster_;
  LoginThrottle throttle_;
  Notifier revocations_;
  // Password hashing is slow and uses much memory by design, so only a few hashes run at once.
  FairLimiter hashing_{"logins", 2, 16};
};

}  // namespace space::control
