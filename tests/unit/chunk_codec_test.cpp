#include "blobs/chunk_codec.hpp"

#include <fcntl.h>

#include "base/sparse.hpp"
#include "support.hpp"

namespace space::blobs {
namespace {

const std::string kKey(32, 'k');

TEST(ChunkCodec, LongContentComesBackAndVersionsDoNotMix) {
  const TempFolder folder;
  const auto store = open_folder(folder.path());
  ChunkCodec codec{*store, kKey};
  const std::string first(kMaxBlobBytes + 1, 'a');
  codec.send_long("long", first);
  EXPECT_TRUE(codec.receive_long("long") == first);
  const std::string old_part = store->get("long.2").value();
  codec.send_long("long", std::string(first.size(), 'b'));
  store->put("long.2", old_part);
  EXPECT_THAT(error_of([&] { codec.receive_long("long"); }).what(), testing::HasSubstr("damaged"));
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

TEST(ChunkCodec, RefusesAnUnencryptedBlobWhenItHasAKey) {
  const TempFolder folder;
  const auto store = open_folder(folder.path());
  ChunkCodec{*store, ""}.send("planted", "theirs");
  EXPECT_THAT(error_of([&] { ChunkCodec{*store, kKey}.receive("planted"); }).what(),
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
