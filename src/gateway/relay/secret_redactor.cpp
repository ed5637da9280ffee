#include "gateway/relay/secret_redactor.hpp"

#include <algorithm>
#include <set>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace space::gateway {

std::vector<std::string> encodings_of(std::string_view secret, std::string_view header_value) {
  constexpr size_t kMinFormLength = 6;  // Shorter strings would match ordinary text.
  const auto last_word = [](std::string_view text) {
    return std::string{text.substr(text.rfind(' ') + 1)};
  };
  std::set<std::string> forms{std::string{secret}, last_word(secret), last_word(header_value)};
  // If the secret is a whole Basic credential, either the user name or the password may be the
  // token.
  if (const auto login = from_base64(last_word(secret));
      login && to_lower(secret).starts_with("basic ")) {
    for (const std::string_view half : split(*login, ':')) forms.emplace(half);
  }
  for (const std::string& form : std::set{forms}) {
    std::string in_url;
    std::string in_json;
    for (const char& c : form) {
      std::string hex = to_hex({&c, 1});
      for (char& digit : hex) digit = static_cast<char>(std::toupper(digit));
      in_url += is_alphanumeric_or({&c, 1}, "-._~") ? std::string(1, c) : '%' + hex;
      in_json += cat(c == '/' || c == '"' || c == '\\' ? "\\" : "", c);
    }
    forms.insert({in_url, in_json});
  }
  std::erase_if(forms, [](const std::string& form) { return form.size() < kMinFormLength; });
  return {forms.begin(), forms.end()};
}

// Searches the original text and not the masked copy, because secrets may overlap or contain one
// another.
std::string SecretRedactor::feed(std::string_view piece, bool is_last) {
  held_ += piece;
  held_masked_ += piece;
  size_t ready = held_.size();
  for (const std::string& secret : secrets_) {
    for (size_t at = 0; (at = held_.find(secret, at)) != std::string::npos; ++at)
      held_masked_.replace(at, secret.size(), secret.size(), '*');
    for (size_t at = held_.size() - std::min(held_.size(), secret.size() - 1);
         !is_last && at < ready; ++at) {
      if (secret.starts_with(std::string_view{held_}.substr(at))) ready = at;
    }
  }
  std::string out = held_masked_.substr(0, ready);
  held_.erase(0, ready);
  held_masked_.erase(0, ready);
  return out;
}

}  // namespace space::gateway
