#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace space {

std::string sha256_hex(std::string_view data);
std::string hmac_sha256(std::string_view key, std::string_view data);
// 256 random bits, as 64 hex digits.
std::string new_secret();

// Salted scrypt, with its cost in the result. Takes tens of milliseconds and 32 MiB.
std::string hash_password(std::string_view password);
bool password_matches(std::string_view password, std::string_view hash);

void append_base64(std::string& out, std::string_view bytes);
// Standard padded base64 only.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace space
