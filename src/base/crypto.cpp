#include "base/crypto.hpp"

#include <fcntl.h>

#include <array>
#include <cstring>

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/files.hpp"
#include "base/id.hpp"

namespace space {
namespace {

constexpr size_t kDigestBytes = 32;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* writable(std::string& text, size_t offset = 0) {
  return reinterpret_cast<unsigned char*>(text.data() + offset);
}

std::string scrypt(std::string_view password, std::string_view salt, unsigned log_cost) {
  constexpr uint64_t kMaxMemoryBytes = 256 << 20;
  std::string key(kDigestBytes, '\0');
  if (EVP_PBE_scrypt(password.data(), password.size(), bytes_of(salt), salt.size(),
                     uint64_t{1} << log_cost, 8, 1, kMaxMemoryBytes, writable(key),
                     key.size()) != 1) {
    throw Error(Code::internal, "OpenSSL could not hash a password");
  }
  return cat("scrypt$", log_cost, '$', salt, '$', to_hex(key));
}

constexpr size_t kNonceBytes = 12;
constexpr int kTagBytes = 16;

enum class CipherMode : uint8_t { encrypt, decrypt };

// Encrypts or decrypts `in` into `out` with AES-256-GCM. Encryption writes the authentication
// `tag`, and decryption verifies it. Returns false if the verification fails.
bool run_gcm(CipherMode mode, std::string_view key, std::string_view nonce,
             std::string_view context, std::string_view in, unsigned char* out, void* tag) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner{EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free};
  EVP_CIPHER_CTX* cipher = owner.get();
  const bool encrypting = mode == CipherMode::encrypt;
  int count = 0;
  const auto feed = [&](unsigned char* to, std::string_view bytes) {
    return EVP_CipherUpdate(cipher, to, &count, bytes_of(bytes), static_cast<int>(bytes.size())) ==
           1;
  };
  if (key.size() != kDigestBytes ||
      EVP_CipherInit(cipher, EVP_aes_256_gcm(), bytes_of(key), bytes_of(nonce), encrypting) != 1 ||
      !feed(nullptr, context) || !feed(out, in)) {
    throw Error(Code::internal, "OpenSSL could not run AES-GCM");
  }
  if (!encrypting) EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, kTagBytes, tag);
  if (EVP_CipherFinal(cipher, out, &count) != 1) return false;
  return !encrypting || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, kTagBytes, tag) == 1;
}

}  // namespace

std::string sha256(std::string_view data) {
  // Looking the algorithm up costs several times as much as hashing a short text.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::string digest(kDigestBytes, '\0');
  if (EVP_Digest(data.data(), data.size(), writable(digest), nullptr, algorithm, nullptr) != 1)
    throw Error(Code::internal, "OpenSSL could not compute a SHA-256");
  return digest;
}

std::string sha256_hex(std::string_view data) { return to_hex(sha256(data)); }

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  EVP_DigestInit(context_.get(), EVP_sha256());
}

void Sha256::add(std::string_view data) {
  EVP_DigestUpdate(context_.get(), data.data(), data.size());
}

std::string Sha256::hex() {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  EVP_DigestFinal(context_.get(), writable(digest), nullptr);
  return to_hex(digest);
}

std::string Sha256::of_file(const fs::path& path) {
  const Fd file = open_file(path, O_RDONLY);
  Sha256 hash;
  std::string buffer(256 * kKiB, '\0');
  while (const size_t count =
             check(::read(file.get(), buffer.data(), buffer.size()), "read ", path))
    hash.add({buffer.data(), count});
  return hash.hex();
}

std::string hmac_sha256(std::string_view key, std::string_view data) {
  std::string digest(kDigestBytes, '\0');
  if (HMAC(EVP_sha256(), bytes_of(key), static_cast<int>(key.size()), bytes_of(data), data.size(),
           writable(digest), nullptr) == nullptr) {
    throw Error(Code::internal, "OpenSSL could not compute an HMAC");
  }
  return digest;
}

std::string new_secret() { return to_hex(random_bytes(32)); }

std::string hash_password(std::string_view password) {
  return scrypt(password, to_hex(random_bytes(16)), 15);
}

bool password_matches(std::string_view password, std::string_view hash) {
  const auto parts = split(hash, '$');
  if (parts.size() != 4) return false;
  const auto log_cost = parse_number<uint8_t>(parts[1]);
  return log_cost && *log_cost < 32 && secrets_equal(scrypt(password, parts[2], *log_cost), hash);
}

// The result is the nonce, followed by the ciphertext and the authentication tag.
std::string encrypt(std::string_view key, std::string_view context, std::string_view plain) {
  const std::string nonce = random_bytes(kNonceBytes);
  std::string sealed = nonce;
  sealed.resize(kNonceBytes + plain.size() + kTagBytes);
  if (!run_gcm(CipherMode::encrypt, key, nonce, context, plain, writable(sealed, kNonceBytes),
               writable(sealed, kNonceBytes + plain.size()))) {
    throw Error(Code::internal, "OpenSSL could not encrypt");
  }
  return sealed;
}

std::optional<std::string> decrypt(std::string_view key, std::string_view context,
                                   std::string_view sealed) {
  if (sealed.size() < kNonceBytes + kTagBytes) return std::nullopt;
  std::string plain(sealed.size() - kNonceBytes - kTagBytes, '\0');
  std::string tag{sealed.substr(kNonceBytes + plain.size())};
  if (!run_gcm(CipherMode::decrypt, key, sealed.substr(0, kNonceBytes), context,
               sealed.substr(kNonceBytes, plain.size()), writable(plain), tag.data())) {
    return std::nullopt;
  }
  return plain;
}

std::string key_from_file(const fs::path& file, std::string_view purpose) {
  const std::string content = read_file(file);
  const std::string_view text = trim(without_bom(content));
  if (text.size() < kDigestBytes || has_control_characters(text)) {
    throw Error(Code::invalid_argument, file, " must hold one line of at least ", kDigestBytes,
                " characters, in UTF-8: make it with `openssl rand -hex 32`");
  }
  return hmac_sha256(text, purpose);
}

}  // namespace space
