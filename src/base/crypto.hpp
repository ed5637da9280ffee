#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace space {

std::string sha256(std::string_view data);
std::string sha256_hex(std::string_view data);

// The same, of data that comes in pieces.
class Sha256 {
 public:
  Sha256();
  void add(std::string_view data);
  std::string hex();
  static std::string of_file(const std::filesystem::path& path);  // Blocks.

 private:
  std::shared_ptr<::evp_md_ctx_st> context_;
};
std::string hmac_sha256(std::string_view key, std::string_view data);
// 256 random bits, as 64 hex digits.
std::string new_secret();

// Salted scrypt, with its cost in the result. Takes tens of milliseconds and 32 MiB.
std::string hash_password(std::string_view password);
bool password_matches(std::string_view password, std::string_view hash);

// AES-256-GCM under a key of 32 bytes. `context` is not stored, but must be the same to decrypt.
std::string encrypt(std::string_view key, std::string_view context, std::string_view plain);
// Empty if the key or the context is wrong, or a byte has changed.
std::optional<std::string> decrypt(std::string_view key, std::string_view context,
                                   std::string_view sealed);
// A key from the text that an operator keeps in `file`, which is different for each `purpose`.
std::string key_from_file(const std::filesystem::path& file, std::string_view purpose);

void append_base64(std::string& out, std::string_view bytes);
// Standard padded base64 only.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace space
