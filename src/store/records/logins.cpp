#include "store/records/logins.hpp"

#include "store/records/token_grants.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Login> kLogins{"logins", "token_hash"};

}  // namespace

void LoginRecords::save(const Login& login) { kLogins.save(db_, login); }

std::optional<Login> LoginRecords::find(const std::string& token_hash) {
  return kLogins.one(db_, "WHERE token_hash = ?1", token_hash);
}

void LoginRecords::remove(const std::string& token_hash) {
  run(db_, "DELETE FROM logins WHERE token_hash = ?1", token_hash);
}

void LoginRecords::remove_all_for(const User& user) {
  run(db_, "DELETE FROM logins WHERE user_id = ?1", user.id);
  TokenGrantRecords{db_}.revoke_without_issuer(user.org_id);
}

void LoginRecords::remove_expired(Time time) {
  run(db_, "DELETE FROM logins WHERE expires_at < ?1", time);
}

}  // namespace space::store
