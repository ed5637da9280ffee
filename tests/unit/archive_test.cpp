#include "node/storage/archive.hpp"

#include "support.hpp"

namespace space::node {
namespace {

TEST(Archive, ASweepSparesThePartThatAnotherNodeIsWriting) {
  const TempFolder folder;
  const auto store = blobs::open_folder(folder / "store");
  store->put(cat("root/snapshots/", SnapshotId::generate(), ".uses"), "used_");
  store->put("root/files/used_.1.abcd.new", "a draft");
  store->put("root/files/unused_.1.abcd.new", "a draft");
  EXPECT_TRUE(Archive(blobs::open_folder(folder / "store"), "root", "", true).sweep(now()));
  EXPECT_THAT(store->list("root/files/"), testing::ElementsAre("root/files/used_.1.abcd.new"));
}

TEST(Archive, InAClusterAPinIsDeletedOnlyWhenNoUploadCanRelyOnIt) {
  const TempFolder folder;
  make_folder(folder / "snapshot");
  write_file(folder / "snapshot/engine", "code");
  const Manifest manifest{
      .parts = {{.name = "engine", .size = 4, .object = "c0de", .is_pin = true}}};
  write_file(folder / "snapshot" / SnapshotFolder::kManifest, manifest.text());
  Archive archive{blobs::open_folder(folder / "store"), "root", "", true};
  const auto stored_after = [&](int days) {
    EXPECT_TRUE(archive.sweep(now() + std::chrono::days{days}));
    return blobs::open_folder(folder / "store")->list("root/files/").size();
  };
  const SnapshotId first = SnapshotId::generate();
  const SnapshotId second = SnapshotId::generate();
  archive.upload(first, SnapshotFolder{folder / "snapshot"});
  archive.upload(second, SnapshotFolder{folder / "snapshot"});

  archive.remove(first);
  EXPECT_EQ(stored_after(1000), 2);  // One copy of the pin: a data chunk and a summary.
  archive.remove(second);
  EXPECT_EQ(stored_after(29), 2);
  EXPECT_EQ(stored_after(60), 0);
}

}  // namespace
}  // namespace space::node
