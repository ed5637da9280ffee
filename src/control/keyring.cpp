#include "control/keyring.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"

namespace space::control {
namespace {

constexpr size_t kLongestSecret = 8192;

// Without what an editor or `echo` has put around it.
std::string_view cleaned(std::string_view text) { return trim(without_bom(text)); }

bool fits_a_header(std::string_view secret) {
  return !secret.empty() && secret.size() <= kLongestSecret && !has_control_characters(secret);
}

}  // namespace

std::string Keyring::seal(const CredentialId& id, std::string_view secret) const {
  if (!fits_a_header(cleaned(secret)))
    throw invalid_field("secret", "must be one line of 1 to ", kLongestSecret, " bytes, in UTF-8");
  std::string sealed;
  append_base64(sealed, encrypt(key_, id.str(), cleaned(secret)));
  return sealed;
}

std::string Keyring::fingerprint(std::string_view secret) const {
  return to_hex(hmac_sha256(hmac_sha256(key_, "fingerprint"), secret));
}

gateway::Secret Keyring::reveal(const Credential& credential) const {
  const CredentialSpec& spec = credential.spec;
  std::optional<std::string> stored;
  if (spec.provider == CredentialProvider::stored) {
    stored = decrypt(key_, credential.id.str(), from_base64(credential.sealed_secret).value_or(""));
    if (!stored)
      log::warn("credential ", credential.id,
                " was encrypted with another key: restore that, or rotate it");
  } else if (std::error_code ignored; has_folder() && fs::is_directory(folder_, ignored)) {
    const fs::path file = folder_ / spec.file.value_or("");
    stored = fs::file_size(file, ignored) <= 2 * kLongestSecret ? read_file_or_empty(file) : "";
  }
  if (!stored) return {.is_out_of_reach = true};
  const std::string_view secret = cleaned(*stored);
  if (!fits_a_header(secret)) return {};

  std::string value{secret};
  if (spec.scheme == CredentialScheme::bearer) value = cat("Bearer ", secret);
  if (spec.scheme == CredentialScheme::basic)
    append_base64(value = "Basic ", cat(spec.username, ':', secret));
  return {value, std::string{secret}};
}

}  // namespace space::control
