#include "blobs/chunk_codec.hpp"

#include <fcntl.h>

#include "base/sparse.hpp"
#include "support.hpp"

namespace space::blobs {
namespace {

const std::string kKey(32, 'k');

TEST(ChunkCodec, ASparseFileComesBackWithItsHoles) {
  const TempFolder folder;
  const auto store = open_folder(folder / "store");
  ChunkCodec codec{*store, kKey};
  int files = 0;
  for_all([&](const std::map<uint8_t, std::string>& pieces) {
    const fs::path file = folder / cat(++files);
    const Fd open = open_file(file, O_WRONLY | O_CREAT);
    check(::ftruncate(open.get(), 300 * kMiB + 1), "size");
    for (const auto& [place, bytes] : pieces) write_at(open, place * (kMiB + 7), bytes);
    codec.send_file(cat("files/", files), file);
    codec.receive_file(cat("files/", files), cat(file, ".back"));
    RC_ASSERT(checksum_of(cat(file, ".back")) == checksum_of(file));
    RC_ASSERT(bytes_on_disk(cat(file, ".back")) < kMiB);
  });
}

TEST(ChunkCodec, PartsDoNotDependOnWhereTheHolesAre) {
  const TempFolder folder;
  const auto store = open_folder(folder / "store");
  ChunkCodec codec{*store, kKey};
  const std::string bytes = std::string(kMiB + 4 * kKiB, '\0') + std::string(9 * kMiB, 'x');
  write_file(folder / "dense", bytes);
  write_file(folder / "sparse", bytes);
  punch_holes(folder / "sparse");
  codec.send_file("file", folder / "dense");
  const std::string first = store->get("file.1").value();
  store->remove("file.0");
  codec.send_file("file", folder / "sparse");
  store->put("file.1", first);
  codec.receive_file("file", folder / "back");
  EXPECT_EQ(checksum_of(folder / "back"), checksum_of(folder / "dense"));
}

TEST(ChunkCodec, DetectsAChangedByteOrARenamedBlob) {
  const TempFolder folder;
  const auto store = open_folder(folder.path());
  for (const std::string& key : {kKey, std::string{}}) {
    ChunkCodec codec{*store, key};
    codec.send("a", "some bytes");
    const std::string stored = store->get("a").value();
    for (size_t i = 0; i < stored.size(); ++i) {
      std::string corrupted = stored;
      corrupted[i] ^= 1;
      write_file(folder / "a", corrupted);
      EXPECT_EQ(error_of([&] { codec.receive("a"); }).code(), Code::failed_precondition) << i;
    }
    store->put("b", stored);
    if (!key.empty())
      EXPECT_THAT(error_of([&] { codec.receive("b"); }).what(), testing::HasSubstr("damaged"));
  }
}

TEST(ChunkCodec, RefusesUnencryptedPartsWhenItHasAKey) {
  const TempFolder folder;
  const auto store = open_folder(folder / "store");
  ChunkCodec keyed{*store, kKey};
  ChunkCodec keyless{*store, ""};
  write_file(folder / "ours", "ours");
  write_file(folder / "theirs", "theirs");

  // An unencrypted file that is already stored does not stop the encrypted upload.
  keyless.send_file("file", folder / "theirs");
  const std::string their_part = store->get("file.1").value();
  keyed.send_file("file", folder / "ours");
  keyed.receive_file("file", folder / "back");
  EXPECT_EQ(read_file(folder / "back"), "ours");

  store->put("file.1", their_part);
  EXPECT_THAT(error_of([&] { keyed.receive_file("file", folder / "again"); }).what(),
              testing::HasSubstr("not encrypted"));
}

TEST(Checksum, DependsOnContentAndNotOnHoles) {
  const TempFolder folder;
  const std::string zeros(64 * kKiB, '\0');
  write_file(folder / "a", zeros + "x" + zeros);
  write_file(folder / "b", zeros + zeros + "x");
  const std::string dense = checksum_of(folder / "a");
  punch_holes(folder / "a");
  EXPECT_EQ(checksum_of(folder / "a"), dense);
  EXPECT_LT(bytes_on_disk(folder / "a"), 16 * kKiB);
  EXPECT_NE(checksum_of(folder / "b"), dense);
}

}  // namespace
}  // namespace space::blobs
