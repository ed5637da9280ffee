#pragma once

#include "model/egress_records.hpp"

namespace space::store {

class Connection;

// Queries on the credentials that the egress gateway injects into requests.
class CredentialRecords {
 public:
  explicit CredentialRecords(Connection& db) : db_(db) {}

  void save(const Credential& credential);
  std::optional<Credential> find(const OrgId& org, const CredentialId& id);
  // Returns the organisation's credentials, newest first, except the implicit ones.
  std::vector<Credential> list(const OrgId& org);
  // Looks for a sandbox, open operation or template whose network policy names the credential.
  // Returns a description for an error message, such as "sandbox sbx_...", or nullopt.
  std::optional<std::string> find_dependent(const Credential& credential);
  void remove(const Credential& credential);
  // Removes the implicit credentials that no policy names and that are over ten minutes old.
  void remove_unused_implicit(Time time);

 private:
  Connection& db_;
};

}  // namespace space::store
