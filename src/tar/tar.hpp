#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "base/files.hpp"

namespace space::tar {

// Tar archives, through libarchive. Every call blocks.

// One member, owned by its Reader or Writer.
using Entry = archive_entry*;

// With no "." or empty part, and no slash at either end. Throws if it leads out of the root.
std::string clean_name(std::string_view name);
std::string name_of(Entry entry);
inline bool is_folder(Entry entry) { return archive_entry_filetype(entry) == AE_IFDIR; }

// Plain, or compressed with gzip, zstd, xz or bzip2.
class Reader {
 public:
  explicit Reader(int fd);

  // Null at the end. Throws if the name, or that of a hard link's target, leads out of the root.
  Entry next();
  // Of the present entry. Valid until the next call, and empty at its end.
  std::string_view read();
  // Passes over the rest of the present entry. False if the archive ends within it or its padding.
  bool skip();
  // Creates the present entry, at whatever path it has been given since.
  void extract(Entry entry, int flags);

 private:
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(),
                                                                  archive_read_free};
  // It sets the modes and times of folders when it is dropped.
  std::unique_ptr<archive, decltype(&archive_write_free)> disk_{nullptr, archive_write_free};
  std::string buffer_;
};

class Writer {
 public:
  enum class Links : uint8_t { as_links, as_copies };  // What becomes of hard ones.

  explicit Writer(int fd, Links links = Links::as_links);

  void copy(Entry entry, Reader& from);
  void add(const std::string& name, mode_t mode, std::string_view bytes = {});
  // One file, folder or link, with its owner, times and extended attributes. Skips a socket.
  void add_from_disk(const fs::path& path, const std::string& name);

  // Says what to do with a name: whether to add it, and whether to look inside.
  using Filter = std::function<std::pair<bool, bool>(const std::string&)>;
  // What a folder holds, in order of name.
  void add_contents(const fs::path& folder, const Filter& filter, const std::string& prefix = {});
  void finish();

 private:
  void begin(Entry entry);
  void write(std::string_view bytes);

  std::unique_ptr<archive, decltype(&archive_write_free)> archive_{archive_write_new(),
                                                                   archive_write_free};
  std::unique_ptr<archive, decltype(&archive_read_free)> disk_{archive_read_disk_new(),
                                                               archive_read_free};
  Links links_;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
};

}  // namespace space::tar
