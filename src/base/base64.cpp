#include <immintrin.h>

#include <openssl/evp.h>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace space {

namespace {

const unsigned char* unsigned_view(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// Encodes 24 bytes at a time, and returns how many bytes of input it has encoded.
//
// This is written by hand because all of a command's output passes through it. It takes 0.12 s of
// CPU time per GiB, and OpenSSL 3.0's EVP_EncodeBlock takes 0.43 s or more. The whole output stream
// takes about 3 s per GiB (bench/streams.py), so OpenSSL could slow it by about 11%.
[[gnu::target("avx2")]] size_t encode_with_avx2(const unsigned char* from, size_t count,
                                                unsigned char* to) {
  const __m256i spread =
      _mm256_broadcastsi128_si256(_mm_setr_epi8(1, 0, 2, 1, 4, 3, 5, 4, 7, 6, 8, 7, 10, 9, 11, 10));
  size_t done = 0;
  for (; count - done >= 28; done += 24, to += 32) {
    const auto* low = reinterpret_cast<const __m128i*>(from + done);
    const auto* high = reinterpret_cast<const __m128i*>(from + done + 12);
    const __m256i groups = _mm256_shuffle_epi8(_mm256_loadu2_m128i(high, low), spread);
    // The shuffle has spread each group of three bytes over four bytes. The shifts and masks put
    // each of the group's four 6-bit values into a byte of its own.
    const __m256i values = (_mm256_srli_epi32(groups, 10) & _mm256_set1_epi32(0x3f)) |
                           (_mm256_slli_epi32(groups, 4) & _mm256_set1_epi32(0x3f00)) |
                           (_mm256_srli_epi32(groups, 6) & _mm256_set1_epi32(0x3f0000)) |
                           (_mm256_slli_epi32(groups, 8) & _mm256_set1_epi32(0x3f000000));
    // The base64 alphabet is five ranges: A-Z, a-z, 0-9, '+' and '/'. Add 'A' to every value, then
    // correct the offset once for each range that the value lies beyond.
    __m256i digits = _mm256_add_epi8(values, _mm256_set1_epi8('A'));
    for (const auto& [last, step] : {std::pair<char, char>{25, 'a' - 'Z' - 1},
                                     {51, '0' - 'z' - 1},
                                     {61, '+' - '9' - 1},
                                     {62, '/' - '+' - 1}})
      digits = _mm256_add_epi8(
          digits, _mm256_cmpgt_epi8(values, _mm256_set1_epi8(last)) & _mm256_set1_epi8(step));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), digits);
  }
  return done;
}

}  // namespace

void append_base64(std::string& out, std::string_view bytes) {
  const size_t start = out.size();
  out.resize(start + (bytes.size() + 2) / 3 * 4);
  auto* to = reinterpret_cast<unsigned char*>(out.data() + start);
  const size_t done =
      __builtin_cpu_supports("avx2") ? encode_with_avx2(unsigned_view(bytes), bytes.size(), to) : 0;
  // OpenSSL encodes the remaining bytes and adds the padding. It also writes a NUL, which lands on
  // the string's own terminator.
  EVP_EncodeBlock(to + done / 3 * 4, unsigned_view(bytes) + done,
                  static_cast<int>(bytes.size() - done));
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
