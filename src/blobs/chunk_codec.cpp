#include "blobs/chunk_codec.hpp"

#include <fcntl.h>
#include <zstd.h>

#include "base/crypto.hpp"
#include "base/sparse.hpp"
#include "protocol/codec.hpp"

namespace space::blobs {
namespace {

using protocol::decode;
using protocol::encode;

constexpr std::string_view kMagic = "SPACE parcel 1\n";
constexpr size_t kPartBytes = 8 * kMiB;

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
  if (!stored) throw unusable(name, "is missing");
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

bool ChunkCodec::is_encrypted(const std::string& name) {
  const std::optional<std::string> stored = store_.get(name);
  return stored && !stored->starts_with(cat(kMagic, '\n'));
}

// Each part is a list of offsets with their bytes, so holes take no space and are restored as
// holes. The boundaries between parts depend only on the file's content. If two nodes upload the
// same file at once, their parts are therefore interchangeable.
void ChunkCodec::send_file(const std::string& name, const fs::path& file) {
  if (has(name + ".0")) return;
  std::string part;
  int64_t parts = 0;
  size_t room = kPartBytes;
  const auto send_part = [&] {
    send(cat(name, '.', ++parts), part);
    part.clear();
    room = kPartBytes;
  };
  for_each_nonzero_run(open_file(file, O_RDONLY), [&](int64_t offset, std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view taken = bytes.substr(0, room);
      encode(part, offset);
      encode(part, taken);
      offset += std::ssize(taken);
      bytes.remove_prefix(taken.size());
      room -= taken.size();
      if (room == 0) send_part();
    }
  });
  if (!part.empty()) send_part();
  encode(part, parts);
  encode(part, static_cast<int64_t>(fs::file_size(file)));
  send(name + ".0", part);
}

void ChunkCodec::receive_file(const std::string& name, const fs::path& file) {
  const std::string summary = receive(name + ".0");
  std::string_view rest = summary;
  const auto parts = decode<int64_t>(rest);
  const Fd target = open_file(file, O_WRONLY | O_CREAT | O_EXCL);
  check(::ftruncate(target.get(), decode<int64_t>(rest)), "size ", file);
  for (int64_t number = 1; number <= parts; ++number) {
    const std::string part = receive(cat(name, '.', number));
    for (rest = part; !rest.empty();) {
      const auto offset = decode<int64_t>(rest);
      write_at(target, offset, decode<std::string_view>(rest));
    }
  }
}

}  // namespace space::blobs
