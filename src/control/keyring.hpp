#pragma once

#include "base/files.hpp"
#include "gateway/messages.hpp"
#include "model/egress_records.hpp"

namespace space::control {

// Turns secrets into what is stored, and that into what the gateway sends. No error repeats one.
class Keyring {
 public:
  // `folder` holds the files of the provider `file`, and is empty if the operator has named none.
  Keyring(std::string key, fs::path folder) : key_(std::move(key)), folder_(std::move(folder)) {}

  bool has_folder() const { return !folder_.empty(); }
  // Throws if it could not go in a header.
  std::string seal(const CredentialId& id, std::string_view secret) const;
  // Tells two secrets apart without helping to guess either.
  std::string fingerprint(std::string_view secret) const;
  gateway::Secret reveal(const Credential& credential) const;  // Blocks.

 private:
  std::string key_;
  fs::path folder_;
};

}  // namespace space::control
