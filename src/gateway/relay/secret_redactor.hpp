#pragma once

#include <string>
#include <vector>

namespace space::gateway {

// Returns the forms in which a server might echo `secret` after receiving it in `header_value`:
// plain, percent-encoded and JSON-escaped.
std::vector<std::string> encodings_of(std::string_view secret, std::string_view header_value);

// Replaces each secret with the same number of asterisks, in text that arrives in pieces. It
// buffers only a suffix that could be the start of a secret, so event streams are not delayed.
class SecretRedactor {
 public:
  explicit SecretRedactor(std::vector<std::string> secrets = {}) : secrets_(std::move(secrets)) {}

  bool has_no_secrets() const { return secrets_.empty(); }
  std::string mask(std::string_view whole) const {
    return SecretRedactor{secrets_}.feed(whole, true);
  }
  std::string feed(std::string_view piece, bool is_last);

 private:
  std::vector<std::string> secrets_;
  std::string held_;
  std::string held_masked_;
};

}  // namespace space::gateway
