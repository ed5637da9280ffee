#include "blobs/chunk_codec.hpp"

#include <zstd.h>

#include "base/crypto.hpp"
#include "protocol/codec.hpp"

namespace space::blobs {
namespace {

constexpr std::string_view kMagic = "SPACE parcel 1\n";
constexpr size_t kPartBytes = 8 * kMiB;

// The blob `name`.0 of long content.
struct LongHead {
  uint32_t further_parts = 0;
  std::string digest;  // Of the whole content, so that the parts of two versions cannot be mixed.
  std::string_view first_part;
};

Error unusable(const std::string& name, std::string_view problem) {
  return Error(Code::failed_precondition, name, " in the blob store ", problem);
}

std::string compress(std::string_view bytes) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd{ZSTD_createCCtx(), ZSTD_freeCCtx};
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress2(zstd.get(), packed.data(), packed.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw Error(Code::internal, "zstd: ", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

std::optional<std::string> decompress(std::string_view packed) {
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  // This also catches zstd's two error values, which are the largest 64-bit numbers.
  if (size > kMaxBlobBytes) return std::nullopt;
  std::string bytes(size, '\0');
  if (ZSTD_decompress(bytes.data(), size, packed.data(), packed.size()) != size)
    return std::nullopt;
  return bytes;
}

}  // namespace

std::string ChunkCodec::key_id() const {
  return key_.empty() ? "" : to_hex(hmac_sha256(key_, "id")).substr(0, 8);
}

std::string ChunkCodec::hash(std::string_view text) const {
  return key_.empty() ? sha256(text) : hmac_sha256(key_, cat("name ", text));
}

// A blob consists of the magic line, a line with the key's id, and a zstd frame, which is encrypted
// if there is a key. The encryption authenticates the name, so that one blob cannot be substituted
// for another.
void ChunkCodec::send(const std::string& name, std::string_view bytes) {
  std::string body = compress(bytes);
  if (!key_.empty()) body = encrypt(key_, name, body);
  store_.put(name, cat(kMagic, key_id(), '\n', body));
}

std::string ChunkCodec::receive(const std::string& name) {
  const std::optional<std::string> stored = store_.get(name);
  if (!stored) throw unusable(name, "is missing").with("reason", "blob_missing");
  const size_t end = stored->find('\n', kMagic.size());
  if (!stored->starts_with(kMagic) || end > kMagic.size() + 8)
    throw unusable(name, "is damaged, or was written by a newer SPACE");
  const std::string id = stored->substr(kMagic.size(), end - kMagic.size());
  if (id.empty() && !key_.empty())
    throw unusable(name,
                   "is not encrypted, so anyone who can write there may have made it. With "
                   "--snapshot-key-file it is refused, and left as it is")
        .with("reason", "not_encrypted");
  if (id != key_id())
    throw unusable(
        name, "is encrypted with a key that this server lacks: name it in --snapshot-key-file");
  const std::string_view body = std::string_view{*stored}.substr(end + 1);
  std::optional<std::string> bytes =
      id.empty() ? decompress(body) : decompress(decrypt(key_, name, body).value_or(""));
  if (!bytes) throw unusable(name, "is damaged");
  return std::move(*bytes);
}

bool ChunkCodec::has(const std::string& name) {
  try {
    receive(name);
    return true;
  } catch (const Error& error) {
    if (error.code() != Code::failed_precondition) throw;
    return false;
  }
}

void ChunkCodec::send_long(const std::string& name, std::string_view bytes) {
  LongHead head{.digest = sha256(bytes), .first_part = bytes.substr(0, kPartBytes)};
  for (size_t at = kPartBytes; at < bytes.size(); at += kPartBytes)
    send(cat(name, '.', ++head.further_parts), bytes.substr(at, kPartBytes));
  std::string encoded;
  protocol::encode_fields(encoded, head);
  send(name + ".0", encoded);
}

std::string ChunkCodec::receive_long(const std::string& name) {
  const std::string encoded = receive(name + ".0");
  const auto head = protocol::decode_fields<LongHead>(encoded);
  std::string bytes{head.first_part};
  for (uint32_t part = 1; part <= head.further_parts; ++part)
    bytes += receive(cat(name, '.', part));
  if (sha256(bytes) != head.digest) throw unusable(name, "is damaged");
  return bytes;
}

}  // namespace space::blobs
