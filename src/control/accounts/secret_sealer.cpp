#include "control/accounts/secret_sealer.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"

namespace space::control {
namespace {

constexpr size_t kMaxSecret = 8192;

// Removes the byte order mark and the whitespace that an editor or `echo` may have added.
std::string_view trim_secret(std::string_view text) { return trim(without_bom(text)); }

bool fits_a_header(std::string_view secret) {
  return !secret.empty() && secret.size() <= kMaxSecret && !has_control_characters(secret);
}

std::string variables_context(const OrgId& org) { return cat("variables of ", org); }

}  // namespace

std::string SecretSealer::seal(const CredentialId& id, std::string_view secret) const {
  if (!fits_a_header(trim_secret(secret)))
    throw invalid_field("secret", "must be one line of 1 to ", kMaxSecret, " bytes, in UTF-8");
  return seal_setting(id.str(), trim_secret(secret));
}

std::string SecretSealer::seal_setting(std::string_view name, std::string_view value) const {
  std::string sealed;
  append_base64(sealed, encrypt(key_, name, value));
  return sealed;
}

std::optional<std::string> SecretSealer::unseal_setting(std::string_view name,
                                                        std::string_view sealed) const {
  return decrypt(key_, name, from_base64(sealed).value_or(""));
}

SealedEnvironment SecretSealer::seal_variables(const OrgId& org, const Environment& env) const {
  if (env.empty()) return std::nullopt;
  return seal_setting(variables_context(org), to_text(to_json(env)));
}

Environment SecretSealer::unseal_variables(const OrgId& org,
                                           const SealedEnvironment& sealed) const {
  if (!sealed) return {};
  const std::optional<std::string> text = unseal_setting(variables_context(org), *sealed);
  if (!text)
    throw Error(Code::failed_precondition,
                "the variables were encrypted with another key: "
                "restore credentials.key, or the file that --credentials-key-file names");
  return from_json<Environment>(parse_json(*text, "the stored variables"));
}

std::string SecretSealer::fingerprint(std::string_view secret) const {
  return to_hex(hmac_sha256(hmac_sha256(key_, "fingerprint"), secret));
}

std::string SecretSealer::substitute_secrets(
    std::string_view text, const std::function<std::string(const std::string&)>& value_of) {
  constexpr std::string_view kPrefix = "${e2b.secrets.";
  std::string filled;
  for (;;) {
    const size_t start = text.find(kPrefix);
    const size_t end = text.find('}', start);
    if (end == std::string_view::npos) break;
    const std::string name{text.substr(start + kPrefix.size(), end - start - kPrefix.size())};
    filled += cat(text.substr(0, start), value_of(name));
    text.remove_prefix(end + 1);
  }
  return cat(filled, text);
}

gateway::Secret SecretSealer::reveal(const Credential& credential,
                                     const std::vector<Credential>& others) const {
  const CredentialSpec& spec = credential.spec;
  std::optional<std::string> stored;
  if (spec.provider == CredentialProvider::stored) {
    stored = decrypt(key_, credential.id.str(), from_base64(credential.sealed_secret).value_or(""));
    if (!stored)
      log::warn("credential ", credential.id,
                " was encrypted with another key: restore that, or rotate it");
  } else if (std::error_code ignored; has_folder() && fs::is_directory(folder_, ignored)) {
    const fs::path file = folder_ / spec.file.value_or("");
    stored = fs::file_size(file, ignored) <= 2 * kMaxSecret ? read_file_or_empty(file) : "";
  }
  if (!stored) return {.is_out_of_reach = true};
  const std::string_view secret = trim_secret(*stored);
  if (!fits_a_header(secret)) return {};

  if (spec.is_implicit) {
    // The gateway redacts `text` from responses. A short value, such as a media type, is no secret,
    // and redacting it would corrupt the upstream server's responses.
    constexpr size_t kMinTokenLength = 20;
    const std::string_view last_word = secret.substr(secret.rfind(' ') + 1);
    gateway::Secret whole{.text = cat(last_word.size() < kMinTokenLength ? "" : last_word)};
    bool is_complete = true;
    const std::string filled = substitute_secrets(secret, [&](const std::string& name) {
      const auto named = std::ranges::find_if(
          others, [&](const Credential& other) { return can_be_referenced(other, name); });
      whole.text = named == others.end() ? "" : reveal(*named).text;
      is_complete &= !whole.text.empty();
      whole.parts.push_back(whole.text);
      return whole.text;
    });
    if (is_complete) whole.header_value = filled;
    return whole;
  }
  std::string value{secret};
  if (spec.scheme == CredentialScheme::bearer) value = cat("Bearer ", secret);
  if (spec.scheme == CredentialScheme::basic) {
    value = "Basic ";
    append_base64(value, cat(spec.username, ':', secret));
  }
  return {value, std::string{secret}};
}

}  // namespace space::control
