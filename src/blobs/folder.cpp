#include <unistd.h>

#include "base/error.hpp"
#include "base/free_space.hpp"
#include "blobs/blob_store.hpp"

namespace space::blobs {
namespace {

// A BlobStore that keeps each blob as a file under a root folder.
class FolderStore final : public BlobStore {
 public:
  explicit FolderStore(fs::path root) : root_(std::move(root)) { make_folder(root_, 0700); }

  void put(const std::string& key, std::string_view bytes) override {
    translate_errors([&] {
      require_free_space(root_, std::ssize(bytes));
      fs::path folder = root_;
      for (const fs::path& name : fs::path{key}.parent_path()) {
        const fs::path parent = std::exchange(folder, folder / name);
        if (fs::is_directory(folder)) continue;
        make_folder(folder, 0700);
        sync_path(parent);
      }
      replace_file(root_ / key, bytes);
    });
  }

  std::optional<std::string> get(const std::string& key) override {
    std::optional<std::string> bytes;
    translate_errors([&] {
      try {
        bytes = read_file(root_ / key);
      } catch (const Error& error) {
        if (error.system_errno() != ENOENT) throw;
      }
    });
    return bytes;
  }

  bool has(const std::string& key) override {
    bool exists = false;
    translate_errors([&] { exists = fs::exists(root_ / key); });
    return exists;
  }

  void remove(const std::string& key) override {
    translate_errors([&] { fs::remove(root_ / key); });
  }

  std::vector<std::string> list(const std::string& prefix) override {
    std::vector<std::string> keys;
    translate_errors([&] {
      const fs::path folder = (root_ / prefix).parent_path();
      if (!fs::exists(folder)) return;
      for (const auto& entry : fs::recursive_directory_iterator{folder}) {
        std::string key = entry.path().lexically_relative(root_);
        if (key.starts_with(prefix) && !entry.is_directory()) keys.push_back(std::move(key));
      }
    });
    return keys;
  }

 private:
  template <class Work>
  void translate_errors(const Work& work) const {
    try {
      work();
    } catch (const std::exception& error) {
      throw Error(Code::unavailable, "the blob store failed: ", error.what());
    }
  }

  fs::path root_;
};

}  // namespace

std::unique_ptr<BlobStore> open_folder(const fs::path& root) {
  return std::make_unique<FolderStore>(root);
}

}  // namespace space::blobs
