// These tests ask the kernel what an image holds, so they need root.
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include <random>
#include <set>

#include "base/defer.hpp"
#include "base/mount.hpp"
#include "base/sparse.hpp"
#include "erofs/layer.hpp"
#include "node/storage/host_tool.hpp"
#include "runtime/host/mounts.hpp"
#include "support.hpp"

namespace space::erofs {
namespace {

using testing::HasSubstr;
using testing::Not;

struct File {
  mode_t mode = S_IFREG | 0644;
  std::string content;  // For a symbolic link, its target.
  uid_t owner = 0;
  time_t mtime = 0;
  dev_t device = 0;
  std::map<std::string, std::string> xattrs;

  std::string text(size_t links) const {
    std::string text = cat(mode, ' ', owner, ' ', mtime, ' ', device, ' ', links, ' ',
                           content.size(), ' ', std::hash<std::string>{}(content));
    for (const auto& [name, value] : xattrs) text += cat(' ', name, '=', value);
    return text;
  }
};

const File kFolder{.mode = S_IFDIR | 0755};

struct Member {
  std::string path;
  File file;
  std::string hard_link;
  std::vector<std::pair<int64_t, int64_t>> extents;  // If there are any, the rest is holes.
};
using Members = std::vector<Member>;
using Description = std::map<std::string, std::string>;

void write_tar(const Fd& file, const Members& members) {
  const std::unique_ptr<archive, decltype(&archive_write_free)> out{archive_write_new(),
                                                                    archive_write_free};
  archive_write_set_format_pax(out.get());
  archive_write_open_fd(out.get(), file.get());
  for (const auto& [path, given, hard_link, extents] : members) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> owned{archive_entry_new(),
                                                                              archive_entry_free};
    archive_entry* entry = owned.get();
    archive_entry_copy_pathname(entry, path.c_str());
    archive_entry_set_mode(entry, given.mode);
    archive_entry_set_uid(entry, given.owner);
    archive_entry_set_gid(entry, given.owner);
    archive_entry_set_mtime(entry, given.mtime, 0);
    archive_entry_set_rdev(entry, given.device);
    if (S_ISLNK(given.mode)) archive_entry_copy_symlink(entry, given.content.c_str());
    if (S_ISREG(given.mode)) archive_entry_set_size(entry, std::ssize(given.content));
    if (!hard_link.empty()) archive_entry_copy_hardlink(entry, hard_link.c_str());
    for (const auto& [offset, size] : extents) archive_entry_sparse_add_entry(entry, offset, size);
    for (const auto& [name, value] : given.xattrs)
      archive_entry_xattr_add_entry(entry, name.c_str(), value.data(), value.size());
    ASSERT_GE(archive_write_header(out.get(), entry), ARCHIVE_WARN);
    if (S_ISREG(given.mode))
      archive_write_data(out.get(), given.content.data(), given.content.size());
  }
}

File inspect(const fs::path& path, const struct stat& info) {
  File file{info.st_mode, {}, info.st_uid, info.st_mtime, info.st_rdev};
  if (S_ISREG(info.st_mode)) file.content = read_file(path);
  if (S_ISLNK(info.st_mode)) file.content = fs::read_symlink(path);
  std::string names(4 * kKiB, '\0');
  names.resize(check(::llistxattr(path.c_str(), names.data(), names.size()), "list ", path));
  for (const std::string_view name : split(names, '\0')) {
    std::string& value = file.xattrs[std::string{name}] = std::string(16 * kKiB, '\0');
    value.resize(check(::lgetxattr(path.c_str(), cat(name).c_str(), value.data(), value.size()),
                       "read ", name));
  }
  return file;
}

class Erofs : public testing::Test {
 protected:
  void SetUp() override {
    if (::geteuid() != 0) GTEST_SKIP() << "mounting needs root";
  }

  void apply(const Members& members) const {
    const Fd file = open_file(folder_.path(), O_RDWR | O_TMPFILE);
    write_tar(file, members);
    ::lseek(file.get(), 0, SEEK_SET);
    tar::Reader reader{file.get()};
    apply_layer(open_file(image_, O_RDWR | O_CREAT), reader, [](tar::Entry) {});
  }

  // Returns what the kernel finds in the image, by path. The root's path is empty.
  Description mounted() const {
    const runtime::LoopDevice device{image_, runtime::Access::read_only};
    const fs::path root = folder_ / "mounted";
    mount_new("erofs", root, MS_RDONLY | MS_NODEV | MS_NOSUID, {}, device.path());
    const Defer unmount{[&] { ::umount2(root.c_str(), MNT_DETACH); }};
    Description found;
    const auto add = [&](const fs::path& path, const std::string& name) {
      struct stat info{};
      check(::lstat(path.c_str(), &info), "inspect ", path);
      found[name] = inspect(path, info).text(info.st_nlink);
    };
    add(root, "");
    for (const fs::path& path : fs::recursive_directory_iterator{root})
      add(path, path.lexically_relative(root));
    return found;
  }

  std::string refusal(const Members& members) const {
    fs::remove(image_);
    return error_of([&] { apply(members); }).what();
  }

  TempFolder folder_;
  fs::path image_ = folder_ / "image";
};

// Makes random layers, and keeps the files that they should lead to. It applies all of a layer's
// whiteouts first, and then puts them anywhere among the layer's entries.
class LayerModel {
 public:
  explicit LayerModel(unsigned seed) : random_(seed) {}

  Members next_layer() {
    Members whiteouts;
    for (size_t left = below(4); left > 0; --left) whiteouts.push_back(white_out());
    Members members;
    in_layer_.clear();
    for (size_t left = below(40); left > 0; --left) add_member(members);
    for (const Member& whiteout : whiteouts)
      members.insert(members.begin() + static_cast<ptrdiff_t>(below(members.size() + 1)), whiteout);
    return members;
  }

  Description describe() const {
    Description expected;
    for (const auto& [path, file] : files_) {
      const auto is_subfolder = [&](const auto& other) {
        return !other.first.empty() && fs::path{other.first}.parent_path() == path &&
               S_ISDIR(other.second->mode);
      };
      expected[path] = file->text(
          S_ISDIR(file->mode) ? 2 + std::ranges::count_if(files_, is_subfolder) : file.use_count());
    }
    return expected;
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  // Some of these sort before "." and "..", and one is not UTF-8.
  fs::path random_path() {
    static const std::array<std::string, 5> kNames{"a", "b", "-", "\xff\xfe",
                                                   std::string(250, 'n')};
    fs::path path;
    for (size_t left = 1 + below(3); left > 0; --left) path /= kNames.at(below(kNames.size()));
    return path;
  }

  File random_file(mode_t type) {
    constexpr std::array<size_t, 8> kSizes{0, 1, 100, 4030, 4090, 4096, 8190, 300'000};
    File file{type | static_cast<mode_t>(below(010000)),
              {},
              static_cast<uid_t>(below(100'000)),
              static_cast<time_t>(random_())};
    if (S_ISCHR(type) || S_ISBLK(type)) file.device = makedev(1 + below(300), below(100'000));
    if (S_ISREG(type)) file.content.resize(kSizes.at(below(kSizes.size())) + below(2) * below(8));
    if (S_ISLNK(type))
      file = {.mode = S_IFLNK | 0777, .content = std::string(1 + below(4095), ' ')};
    for (char& byte : file.content) byte = static_cast<char>('a' + below(26));
    for (const char* name : {"user.note", "trusted.note", "security.note"}) {
      if (below(5) == 0 && (S_ISREG(type) || S_ISDIR(type)))
        file.xattrs[name] = std::string(below(2) == 0 ? below(9) : below(5000), 'x');
    }
    return file;
  }

  void remove_inside(const std::string& folder) {
    std::erase_if(files_, [&](const auto& entry) { return entry.first.starts_with(folder + '/'); });
  }

  Member white_out() {
    const fs::path path = random_path();
    remove_inside(path);
    if (below(2) == 0) return {path / ".wh..wh..opq"};
    files_.erase(path);
    return {path.parent_path() / cat(".wh.", path.filename())};
  }

  // A folder is implied in place of a lower layer's file, but not of this layer's.
  bool make_parents(const fs::path& path) {
    const fs::path parent = path.parent_path();
    if (parent.empty()) return true;
    if (!make_parents(parent)) return false;
    std::shared_ptr<File>& file = files_[parent];
    if (file && S_ISDIR(file->mode)) return true;
    if (file && in_layer_.contains(parent)) return false;
    file = std::make_shared<File>(kFolder);
    return true;
  }

  void add_member(Members& members) {
    constexpr std::array<mode_t, 9> kTypes{S_IFREG, S_IFREG, S_IFREG, S_IFDIR, S_IFDIR,
                                           S_IFLNK, S_IFCHR, S_IFBLK, S_IFIFO};
    Member member{random_path(), random_file(kTypes.at(below(kTypes.size())))};
    auto file = std::make_shared<File>(member.file);
    // Symbolic links have names of their own, so that no path leads through one.
    if (S_ISLNK(file->mode)) member.path += ".l";
    if (const auto target = files_.find(random_path());
        below(2) == 0 && target != files_.end() && !S_ISDIR(target->second->mode)) {
      member = {.path = member.path, .hard_link = target->first};
      file = target->second;
    }
    if (!make_parents(member.path)) return;
    if (!S_ISDIR(file->mode)) remove_inside(member.path);
    files_[member.path] = file;
    in_layer_.insert(member.path);
    members.push_back(std::move(member));
  }

  std::mt19937 random_;
  std::map<std::string, std::shared_ptr<File>> files_{{"", std::make_shared<File>(kFolder)}};
  std::set<std::string> in_layer_;
};

TEST_F(Erofs, RandomLayersGiveWhatTheModelDoes) {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    LayerModel model{seed};
    fs::remove(image_);
    for (int layer = 0; layer < 5; ++layer) {
      apply(model.next_layer());
      ASSERT_EQ(mounted(), model.describe()) << "seed " << seed << ", layer " << layer;
    }
  }
}

TEST_F(Erofs, TheSameLayersGiveTheSameBytes) {
  std::set<std::string> images;
  for (int round = 0; round < 2; ++round) {
    LayerModel model{7};
    fs::remove(image_);
    for (int layer = 0; layer < 3; ++layer) apply(model.next_layer());
    images.insert(read_file(image_));
  }
  EXPECT_EQ(images.size(), 1);
}

TEST_F(Erofs, AnEmptyLayerGivesARootWhichALaterLayerCanDescribe) {
  apply({});
  EXPECT_EQ(mounted(), (Description{{"", kFolder.text(2)}}));
  const File root{.mode = S_IFDIR | 0700, .owner = 5, .xattrs = {{"user.a", "b"}}};
  apply({{"./", root}});
  EXPECT_EQ(mounted(), (Description{{"", root.text(2)}}));
}

TEST_F(Erofs, APathThroughASymlinkStaysInTheImage) {
  const auto symlink = [](const char* target) { return File{S_IFLNK | 0777, target}; };
  apply({{"usr/lib", kFolder},
         {"lib", symlink("usr/lib")},
         {"usr/up", symlink("../../../lib")},
         {"usr/absolute", symlink("/missing")},
         {"lib/old"}});
  apply({{"lib/a"}, {"usr/up/b"}, {"usr/absolute/c"}, {"lib/.wh.old"}, {"d", {}, "lib/a"}});
  const Description found = mounted();
  EXPECT_EQ(found.at("usr/lib/a"), File{}.text(2));
  EXPECT_TRUE(found.contains("usr/lib/b") && found.contains("missing/c"));
  EXPECT_FALSE(found.contains("usr/lib/old"));
  EXPECT_THAT(refusal({{"loop", symlink("loop")}, {"loop/a"}}), HasSubstr("too many levels"));
}

TEST_F(Erofs, ARemovedFileIsErasedWithItsLastLink) {
  const File secret{.content = "in a block" + std::string(5000, '.') + "in the tail"};
  apply({{"folder/secret", secret}, {"link", {}, "folder/secret"}});
  apply({{".wh.folder"}});
  EXPECT_EQ(mounted().at("link"), secret.text(1));
  apply({{"link", secret}, {"link"}});
  EXPECT_THAT(read_file(image_), Not(HasSubstr("in a block")));
  EXPECT_THAT(read_file(image_), Not(HasSubstr("in the tail")));
}

TEST_F(Erofs, AHugeFolderIsPackedTightlyAndCanGrow) {
  Members members;
  for (size_t i = 0; i < 5000; ++i)
    members.push_back({cat("big/", i), {.content = std::string(i * 7919 % 4000, 'x')}});
  apply(members);
  // The files' mean size is 2,000 bytes, and their inodes and names take about 100 each.
  EXPECT_LT(fs::file_size(image_), 5000 * 2100 * 105 / 100);
  apply({{"big/.wh.17"}, {"big/new"}, {"big/newer"}});
  EXPECT_EQ(mounted().size(), 2 + 5001);
}

TEST_F(Erofs, ASparseEntryKeepsItsHoles) {
  File sparse{.content = std::string(8 * kMiB + 5, '\0')};
  sparse.content.replace(4 * kMiB, 4, "data");
  apply({{"sparse", sparse, "", {{4 * kMiB, 512}}}, {"after", {.content = "after"}}});
  EXPECT_EQ(mounted().at("sparse"), sparse.text(1));
  EXPECT_LT(bytes_on_disk(image_), kMiB);
}

TEST_F(Erofs, KeepsAclsAndCapabilitiesButNothingOfOverlayfs) {
  const auto words = [](std::initializer_list<uint32_t> values) {
    return std::string(reinterpret_cast<const char*>(values.begin()), values.size() * 4);
  };
  // An ACL's entry is its tag and permissions, and then a user.
  const std::string acl =
      words({2, 0x60001, ~0U, 0x40002, 70, 0x40004, ~0U, 0x40010, ~0U, 0x40020, ~0U});
  const File kept{.xattrs = {{"system.posix_acl_access", acl},
                             {"security.capability", words({0x2000001, 1 << 13, 0, 0, 0})}}};
  File given = kept;
  given.xattrs.insert({{"trusted.overlay.redirect", "/etc"}, {"com.apple.quarantine", "1"}});
  apply({{"file", given}, {"gone"}});
  apply({{"gone", {.mode = S_IFCHR}}});
  EXPECT_EQ(mounted(), (Description{{"", kFolder.text(2)}, {"file", kept.text(1)}}));
}

TEST_F(Erofs, ExtendsAnImageFromMkfs) {
  const fs::path tree = folder_ / "tree";
  // mkfs.erofs shares an attribute that several files have, and -T gives compact inodes.
  for (const char* name : {"a", "b", "c", "d"}) {
    make_folder(tree / name);
    check(::setxattr((tree / name).c_str(), "trusted.shared", "value", 5, 0), "set an attribute");
    write_file(tree / name / "file", cat("content of ", name, std::string(5000, '.')));
  }
  run([&] { return node::run({.argv = {"mkfs.erofs", "--quiet", "-T", "1000", image_, tree}}); });
  Description expected = mounted();
  apply({{"a/new"}, {"b/.wh.file"}, {"link", {}, "c/file"}});
  expected["a/new"] = File{}.text(1);
  expected.erase("b/file");
  expected["link"] = expected["c/file"] =
      File{.content = read_file(tree / "c/file"), .mtime = 1000}.text(2);
  EXPECT_EQ(mounted(), expected);
  EXPECT_THAT(read_file(image_), Not(HasSubstr("content of b")));
}

TEST_F(Erofs, NamesTheEntryThatItRefuses) {
  EXPECT_THAT(refusal({{"link", {}, "absent"}}),
              HasSubstr("'link' to the image: its target 'absent' is not in the image"));
  EXPECT_THAT(refusal({{"a", kFolder}, {"link", {}, "a"}}), HasSubstr("is a folder"));
  EXPECT_THAT(refusal({{"a"}, {"a/b"}}), HasSubstr("'a' in its path is not a folder"));
  EXPECT_THAT(refusal({{std::string(256, 'n')}}), HasSubstr("longer than 255 bytes"));
  EXPECT_THAT(refusal({{"."}}), HasSubstr("the root must be a folder"));
  EXPECT_THAT(refusal({{join(std::vector<std::string>(3000, "a"), "/")}}),
              HasSubstr("over 2048 folders deep"));
  EXPECT_THAT(refusal({{"a", {.xattrs = {{"system.posix_acl_access", "junk!"}}}}}),
              HasSubstr("is not valid"));
}

}  // namespace
}  // namespace space::erofs
