#pragma once

#include "model/accounts.hpp"

namespace space::store {

class Connection;

// Queries on logins, which are identified by the hash of their bearer token.
class LoginRecords {
 public:
  explicit LoginRecords(Connection& db) : db_(db) {}

  void save(const Login& login);
  // Also returns a login that has expired and has not been purged yet.
  std::optional<Login> find(const std::string& token_hash);
  void remove(const std::string& token_hash);
  // Logs the user out everywhere. Also revokes the organisation's tokens that have no recorded
  // issuer, because one of these logins may have fetched them.
  void remove_all_for(const User& user);
  void remove_expired(Time time);

 private:
  Connection& db_;
};

}  // namespace space::store
