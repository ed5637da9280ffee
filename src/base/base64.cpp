#include <openssl/evp.h>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace space {

namespace {

const unsigned char* unsigned_view(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

void append_base64(std::string& out, std::string_view bytes) {
  const size_t start = out.size();
  out.resize(start + (bytes.size() + 2) / 3 * 4);
  auto* to = reinterpret_cast<unsigned char*>(out.data() + start);
  // OpenSSL also writes a NUL, which lands on the string's own terminator.
  EVP_EncodeBlock(to, unsigned_view(bytes), static_cast<int>(bytes.size()));
}

std::optional<std::string> from_base64(std::string_view text) {
  const size_t digits = text.find_last_not_of('=') + 1;
  const size_t padding = text.size() - digits;
  // Validate the text here, because OpenSSL would skip whitespace and accept padding anywhere.
  if (text.size() % 4 != 0 || padding > 2 || !is_alphanumeric_or(text.substr(0, digits), "+/"))
    return std::nullopt;
  std::string bytes(text.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), unsigned_view(text),
                      static_cast<int>(text.size())) < 0)
    return std::nullopt;
  bytes.resize(bytes.size() - padding);
  return bytes;
}

}  // namespace space
