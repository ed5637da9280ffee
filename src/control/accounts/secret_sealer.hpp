#pragma once

#include "base/files.hpp"
#include "gateway/messages.hpp"
#include "model/egress_records.hpp"
#include "model/sandbox.hpp"

namespace space::control {

// Turns secrets into what is stored, and that into what the gateway sends. No error repeats one.
class SecretSealer {
 public:
  // `folder` holds the files of the provider `file`, and is empty if the operator has named none.
  SecretSealer(std::string key, fs::path folder)
      : key_(std::move(key)), folder_(std::move(folder)) {}

  bool has_folder() const { return !folder_.empty(); }
  // Throws if it could not go in a header.
  std::string seal(const CredentialId& id, std::string_view secret) const;
  // For the installation's own keys. `unseal` is empty if this is not the key that sealed it.
  std::string seal_setting(std::string_view name, std::string_view value) const;
  std::optional<std::string> unseal_setting(std::string_view name, std::string_view sealed) const;
  // The result opens only for the same organisation, so a fork or a snapshot can copy it as it is.
  SealedEnvironment seal_variables(const OrgId& org, const Environment& env) const;
  // Throws, naming the flag, if another key has sealed them.
  Environment unseal_variables(const OrgId& org, const SealedEnvironment& sealed) const;
  // All the variables that the sandbox's guest is given.
  Environment environment_of(const Sandbox& sandbox) const {
    return sandbox.environment(unseal_variables(sandbox.org_id, sandbox.sealed_env));
  }
  // Tells two secrets apart without helping to guess either.
  std::string fingerprint(std::string_view secret) const;
  // `others` are those that an implicit one may name. Blocks.
  gateway::Secret reveal(const Credential& credential,
                         const std::vector<Credential>& others = {}) const;

  // Puts what `value_of` gives in place of each ${e2b.secrets.NAME}.
  static std::string substitute_secrets(
      std::string_view text, const std::function<std::string(const std::string&)>& value_of);
  // One that is tied to its hosts cannot be named, or it could be sent elsewhere.
  static bool may_be_named(const Credential& credential, const std::string& name) {
    return credential.spec.name == name && credential.spec.hosts.empty();
  }

 private:
  std::string key_;
  fs::path folder_;
};

}  // namespace space::control
