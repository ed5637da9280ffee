#pragma once

#include "base/files.hpp"
#include "gateway/messages.hpp"
#include "model/egress_records.hpp"
#include "model/sandbox.hpp"

namespace space::control {

// Encrypts ("seals") secrets for the database, and decrypts them for the gateway and for guests. No
// error message contains a secret.
class SecretSealer {
 public:
  // `folder` holds the secrets of credentials whose provider is `file`. It is empty if the server
  // has no --credentials-dir.
  SecretSealer(std::string key, fs::path folder)
      : key_(std::move(key)), folder_(std::move(folder)) {}

  bool has_folder() const { return !folder_.empty(); }
  // Encrypts a credential's secret. Throws if the secret is not valid as an HTTP header value.
  std::string seal(const CredentialId& id, std::string_view secret) const;
  // These two are for the installation's own keys. `unseal_setting` returns nullopt if the value
  // was sealed with another key.
  std::string seal_setting(std::string_view name, std::string_view value) const;
  std::optional<std::string> unseal_setting(std::string_view name, std::string_view sealed) const;
  // Encrypts environment variables. The result is bound to the organisation and not to a sandbox,
  // so a fork or a snapshot can copy it unchanged.
  SealedEnvironment seal_variables(const OrgId& org, const Environment& env) const;
  // Throws an error that says how to restore the key, if the variables were sealed with another
  // key.
  Environment unseal_variables(const OrgId& org, const SealedEnvironment& sealed) const;
  // All the variables that the sandbox's guest is given.
  Environment environment_of(const Sandbox& sandbox) const {
    return sandbox.environment(unseal_variables(sandbox.org_id, sandbox.sealed_env));
  }
  // Returns a keyed hash, which tells two secrets apart but is no help in guessing either.
  std::string fingerprint(std::string_view secret) const;
  // Returns a credential's secret in the form that the gateway sends. `others` are the credentials
  // that the text of an implicit credential may refer to. It may read a file, and so may block.
  gateway::Secret reveal(const Credential& credential,
                         const std::vector<Credential>& others = {}) const;

  // Returns `text` with each ${e2b.secrets.NAME} replaced by `value_of(NAME)`.
  static std::string substitute_secrets(
      std::string_view text, const std::function<std::string(const std::string&)>& value_of);
  // Whether ${e2b.secrets.NAME} with this `name` may refer to `credential`. A credential that is
  // restricted to certain hosts never qualifies, because the reference could send it elsewhere.
  static bool can_be_referenced(const Credential& credential, const std::string& name) {
    return credential.spec.name == name && credential.spec.hosts.empty();
  }

 private:
  std::string key_;
  fs::path folder_;
};

}  // namespace space::control
