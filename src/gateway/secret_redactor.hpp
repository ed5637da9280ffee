#pragma once

#include <string>
#include <vector>

namespace space::gateway {

// Each way in which a site might echo a secret, which it was sent in that header value.
std::vector<std::string> encodings_of(std::string_view secret, std::string_view header_value);

// Overwrites secrets with as many stars, in text that comes in pieces. It holds back only an ending
// that could be the start of one, so a stream of events is not delayed.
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
