#include "store/records/users.hpp"

#include "store/records/logins.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<User> kUsers{"users"};

}  // namespace

void UserRecords::save(const User& user) { kUsers.save(db_, user); }

std::optional<User> UserRecords::find(const UserId& id) {
  return kUsers.one(db_, "WHERE id = ?1", id);
}

std::optional<User> UserRecords::find_by_email(const std::string& email) {
  return kUsers.one(db_, "WHERE email = ?1", email);
}

std::vector<User> UserRecords::list(const OrgId& org) {
  return kUsers.all(db_, "WHERE org_id = ?1 ORDER BY created_at", org);
}

bool UserRecords::any_has_password() {
  return kUsers.one(db_, "WHERE password_hash IS NOT NULL LIMIT 1").has_value();
}

void UserRecords::remove(const User& user) {
  LoginRecords{db_}.remove_all_for(user);
  run(db_, "DELETE FROM api_keys WHERE created_by = ?1", user.id);
  run(db_, "DELETE FROM users WHERE id = ?1", user.id);
}

}  // namespace space::store
