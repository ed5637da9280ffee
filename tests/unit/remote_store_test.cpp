#include "node/storage/remote/remote_store.hpp"

#include <random>

#include "support.hpp"

namespace space::node {
namespace {

// A store in a folder that calls `before` ahead of each write or removal, so that a test can put
// another node's work at that very moment.
class InterruptedStore final : public blobs::BlobStore {
 public:
  InterruptedStore(const fs::path& folder, std::function<void()> before)
      : store_(blobs::open_folder(folder)), before_(std::move(before)) {}

  void put(const std::string& key, std::string_view bytes) override {
    interrupt();
    store_->put(key, bytes);
  }
  void remove(const std::string& key) override {
    interrupt();
    store_->remove(key);
  }
  std::vector<std::string> list(const std::string& prefix) override {
    interrupt();
    return store_->list(prefix);
  }
  std::optional<std::string> get(const std::string& key) override { return store_->get(key); }
  bool has(const std::string& key) override { return store_->has(key); }

 private:
  void interrupt() {
    const std::scoped_lock lock{mutex_};
    before_();
  }

  std::unique_ptr<blobs::BlobStore> store_;
  std::function<void()> before_;
  std::mutex mutex_;
};

class RemoteStoreTest : public testing::Test {
 protected:
  RemoteStore node(std::function<void()> before = [] {}) const {
    return {std::make_unique<InterruptedStore>(folder_ / "store", std::move(before)), "root",
            std::string(32, 'k'), true};
  }

  fs::path file_of(std::string_view bytes) {
    fs::path file = folder_ / cat(++files_);
    write_file(file, bytes);
    return file;
  }

  std::string content_of(RemoteStore& store, const std::string& entry) {
    const fs::path file = folder_ / cat(++files_);
    store.download_only_file(entry, file);
    return read_file(file);
  }

  size_t stored_chunks() const {
    return blobs::open_folder(folder_ / "store")->list("root/chunks/").size();
  }

  TempFolder folder_;
  int files_ = 0;
};

TEST_F(RemoteStoreTest, ASparseFileComesBackWithItsHoles) {
  RemoteStore store = node();
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test is seeded on purpose.
  for (int round = 0; round < 20; ++round) {
    const fs::path file = file_of("");
    const Fd open = open_file(file, O_WRONLY);
    check(::ftruncate(open.get(), 300 * kMiB + round), "size");
    for (int piece = 0; piece < round; ++piece) {
      write_at(open, static_cast<int64_t>(random() % 300 + 1) * kMiB - 4999 + round,
               std::string(random() % 5000, static_cast<char>(piece % 3)));
    }
    const fs::path back = cat(file, ".back");
    store.upload(cat("volumes/", round), "", {{"disk", file, "org"}});
    store.download_only_file(cat("volumes/", round), back);
    EXPECT_EQ(checksum_of(back), checksum_of(file));
    EXPECT_LT(bytes_on_disk(back), kMiB);
  }
}

TEST_F(RemoteStoreTest, ChunksDoNotDependOnWhereTheHolesAre) {
  const std::string bytes = std::string(kMiB + 4 * kKiB, '\0') + std::string(kMiB, 'x');
  const fs::path sparse = file_of(bytes);
  punch_holes(sparse);
  RemoteStore store = node();
  store.upload("volumes/dense", "", {{"disk", file_of(bytes), "org"}});
  store.upload("volumes/sparse", "", {{"disk", sparse, "org"}});
  EXPECT_EQ(stored_chunks(), 2);
}

// The chunk is garbage when the race begins, and the new entry wants to reuse it.
TEST_F(RemoteStoreTest, AnUploadAndASweepCanMeetAtAnyMoment) {
  for (const bool sweep_is_interrupted : {true, false}) {
    constexpr int kMoments = 16;
    for (int moment = 0; moment < kMoments; ++moment) {
      RemoteStore other = node();
      other.upload("volumes/old", "", {{"disk", file_of("shared"), "org"}});
      other.remove("volumes/old");
      const auto upload = [&](RemoteStore& store) {
        store.upload("volumes/new", "", {{"disk", file_of("shared"), "org"}});
      };
      int steps = 0;
      RemoteStore interrupted = node([&] {
        if (steps++ != moment) return;
        sweep_is_interrupted ? upload(other) : static_cast<void>(other.sweeper().sweep());
      });
      sweep_is_interrupted ? static_cast<void>(interrupted.sweeper().sweep()) : upload(interrupted);

      ASSERT_LT(steps, kMoments);
      if (moment >= steps) upload(other);  // The work ended before this moment.
      EXPECT_EQ(content_of(other, "volumes/new"), "shared") << moment;
      other.remove("volumes/new");
      EXPECT_TRUE(other.sweeper().sweep());
      EXPECT_EQ(stored_chunks(), 0);
    }
  }
}

TEST_F(RemoteStoreTest, ASweepSparesTheChunksOfAnEntryWhoseListIsLost) {
  RemoteStore store = node();
  store.upload("volumes/a", "", {{"disk", file_of("bytes"), "org"}});
  fs::remove(folder_ / "store/root/entries/volumes/a.uses.0");
  EXPECT_TRUE(store.sweeper().sweep());
  EXPECT_EQ(content_of(store, "volumes/a"), "bytes");
}

}  // namespace
}  // namespace space::node
