#include "erofs/export.hpp"

#include <sys/stat.h>

#include <climits>
#include <set>

#include "erofs/attributes.hpp"
#include "erofs/image.hpp"
#include "erofs/listing.hpp"

namespace space::erofs {
namespace {

class Exporter {
 public:
  Exporter(const Fd& file, const tar::Sink& sink) : image_(file, {}), out_(sink) {}

  void run() {
    add_contents(image_.inode(image_.root().value()), "");
    out_.finish();
  }

 private:
  void add_contents(const Inode& directory, const std::string& prefix) {
    if (!directories_.insert(directory.nid).second || prefix.size() > PATH_MAX)
      throw damaged("a folder is in two places, or too deep");
    const std::string listing = image_.read(directory);
    for (const ListingEntry& listed : decode_listing(listing))
      add(image_.inode(listed.nid), cat(prefix, listed.name));
  }

  void add(const Inode& inode, const std::string& name) {
    const mode_t mode = inode.attributes.mode;
    if (S_ISSOCK(mode)) return;  // tar has no such type.
    const tar::OwnedEntry entry{archive_entry_new(), archive_entry_free};
    archive_entry_copy_pathname(entry.get(), name.c_str());
    describe(entry.get(), inode.attributes);
    if (S_ISLNK(mode)) archive_entry_copy_symlink(entry.get(), image_.read(inode).c_str());
    if (S_ISREG(mode) && inode.links > 1) {
      if (const auto [first, is_new] = linked_.emplace(inode.nid, name); !is_new) {
        archive_entry_copy_hardlink(entry.get(), first->second.c_str());
        return out_.begin(entry.get());
      }
    }
    if (S_ISREG(mode)) archive_entry_set_size(entry.get(), inode.size);
    out_.begin(entry.get());
    if (S_ISREG(mode)) image_.read(inode, [this](std::string_view piece) { out_.write(piece); });
    if (S_ISDIR(mode)) add_contents(inode, name + '/');
  }

  Image image_;
  tar::Writer out_;
  std::set<Nid> directories_;
  std::map<Nid, std::string> linked_;  // The first name of each file that has several.
};

}  // namespace

void export_as_tar(const Fd& image, const tar::Sink& sink) { Exporter{image, sink}.run(); }

}  // namespace space::erofs
