// Hashes, encryption and base64, built on OpenSSL.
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

// Computes the SHA-256 of data that arrives in pieces.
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
// Returns 256 random bits as 64 hex digits.
std::string new_secret();

// Returns a salted scrypt hash, which includes the salt and the cost parameter. This takes tens of
// milliseconds and 32 MiB of memory.
std::string hash_password(std::string_view password);
bool password_matches(std::string_view password, std::string_view hash);

// Encrypts with AES-256-GCM and a 32-byte key. `context` is authenticated but not stored, so
// `decrypt` must be given the same value.
std::string encrypt(std::string_view key, std::string_view context, std::string_view plain);
// Returns nullopt if the key or the context is wrong, or if `sealed` has been modified.
std::optional<std::string> decrypt(std::string_view key, std::string_view context,
                                   std::string_view sealed);
// Derives a 32-byte key from the secret in an operator's key file. Each `purpose` gives a different
// key.
std::string key_from_file(const std::filesystem::path& file, std::string_view purpose);

void append_base64(std::string& out, std::string_view bytes);
// Returns nullopt unless `text` is standard base64 with padding.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace space
