#include "store/records/credentials.hpp"

#include "store/records/policy_users.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Credential> kCredentials{"credentials"};

}  // namespace

void CredentialRecords::save(const Credential& credential) { kCredentials.save(db_, credential); }

std::optional<Credential> CredentialRecords::find(const OrgId& org, const CredentialId& id) {
  return kCredentials.one(db_, "WHERE org_id = ?1 AND id = ?2", org, id);
}

std::vector<Credential> CredentialRecords::list(const OrgId& org) {
  std::vector<Credential> credentials =
      kCredentials.all(db_, "WHERE org_id = ?1 ORDER BY created_at DESC, id DESC", org);
  std::erase_if(credentials, [](const Credential& credential) {
    return credential.spec.is_implicit.has_value();
  });
  return credentials;
}

std::optional<std::string> CredentialRecords::find_dependent(const Credential& credential) {
  return find_policy_user(db_, credential.org_id, credential.id.str(),
                          [&](const NetworkPolicy& policy) { return policy.names(credential.id); });
}

void CredentialRecords::remove(const Credential& credential) {
  run(db_, "DELETE FROM credentials WHERE id = ?1", credential.id);
}

void CredentialRecords::remove_unused_implicit(Time time) {
  for (const Credential& credential :
       kCredentials.all(db_, "WHERE updated_at < ?1", time - 10min)) {
    if (credential.spec.is_implicit && !find_dependent(credential)) remove(credential);
  }
}

}  // namespace space::store
