#pragma once

#include "model/accounts.hpp"

namespace space::store {

class Connection;

// Queries on users.
class UserRecords {
 public:
  explicit UserRecords(Connection& db) : db_(db) {}

  void save(const User& user);
  std::optional<User> find(const UserId& id);
  std::optional<User> find_by_email(const std::string& email);
  // Returns the organisation's users, oldest first.
  std::vector<User> list(const OrgId& org);
  bool any_has_password();
  // Also removes the user's API keys and logins.
  void remove(const User& user);

 private:
  Connection& db_;
};

}  // namespace space::store
