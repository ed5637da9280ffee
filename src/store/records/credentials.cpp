#include "store/records/credentials.hpp"

#include "model/network_policy.hpp"
#include "store/records/operations.hpp"
#include "store/records/sandboxes.hpp"
#include "store/records/templates.hpp"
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
  // LIKE only finds candidates, because the id may also appear elsewhere, such as in metadata.
  const std::string mention = cat('%', credential.id, '%');
  const auto names_credential = [&](const std::optional<json::value>& policy) {
    return policy && NetworkPolicy::of(*policy).names(credential.id);
  };
  for (const SandboxId& id : column<SandboxId>(
           db_,
           "SELECT id FROM sandboxes WHERE org_id = ?1 AND state <> 'deleted' AND spec LIKE ?2",
           credential.org_id, mention)) {
    if (names_credential(SandboxRecords{db_}.find(id).value().spec.network_policy))
      return cat("sandbox ", id);
  }
  for (const Operation& operation :
       OperationRecords{db_}.open_mentioning(credential.org_id, mention)) {
    if (names_credential(operation.arguments.network_policy))
      return cat("sandbox ", operation.sandbox_id);
  }
  for (const std::string& name :
       column<std::string>(db_, "SELECT name FROM templates WHERE org_id = ?1 AND defaults LIKE ?2",
                           credential.org_id, mention)) {
    if (names_credential(
            TemplateRecords{db_}.find(credential.org_id, name).value().defaults.network_policy))
      return "template " + quote(name);
  }
  return std::nullopt;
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
