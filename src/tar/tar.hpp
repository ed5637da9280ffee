#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "base/files.hpp"
#include "tar/feed.hpp"

namespace space::tar {

// Reads and writes tar archives with libarchive. Every call blocks.

// One entry of an archive. It is owned by the Reader or Writer.
using Entry = archive_entry*;

// Normalizes an entry's name: resolves "." and "..", and drops empty components and the slashes at
// either end. Throws if the name escapes the archive's root.
std::string clean_name(std::string_view name);
std::string name_of(Entry entry);
inline bool is_folder(Entry entry) { return archive_entry_filetype(entry) == AE_IFDIR; }

// A piece of an entry's data. What lies between two extents is a hole.
struct Extent {
  int64_t offset = 0;
  std::string_view bytes;
};

class Reader {
 public:
  // Reads an archive that is uncompressed, or compressed with gzip, zstd, xz or bzip2.
  explicit Reader(int fd);
  // Reads an uncompressed archive. What `source` throws is passed on to the reader's caller.
  explicit Reader(Source source);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // Returns the next entry, or null at the end. Throws if the entry's name or its hard link target
  // escapes the root, or if its header is too long.
  Entry next();
  // Returns the next piece of the current entry's data, or an empty view at its end. The view is
  // valid until the next call.
  std::string_view read();
  // Like `read`, but copies nothing, skips holes, and returns nullopt at the entry's end.
  std::optional<Extent> read_extent();
  bool is_compressed() const { return decoder_ && archive_filter_count(decoder_.get()) > 1; }
  // Returns how many uncompressed bytes have been read. Just after `next`, that is the offset of
  // the entry's data.
  int64_t position() const { return archive_filter_bytes(archive_.get(), 0); }
  // Skips the rest of the current entry. Returns false if the archive is truncated within the entry
  // or its padding.
  bool skip();
  // Writes the current entry to disk at the path in `entry`, which the caller may have changed.
  void extract(Entry entry, int flags);

 private:
  void open(Source source, std::function<int64_t(int64_t)> skip = {});
  std::string_view decode();
  [[noreturn]] void fail() const;
  bool is_truncated() const;

  // Decompression is a separate stage, so that we see how much of its output a header takes.
  std::unique_ptr<archive, decltype(&archive_read_free)> decoder_{nullptr, archive_read_free};
  std::optional<int64_t> header_bytes_;  // Set while `next` reads a header.
  bool is_in_entry_ = false;
  std::unique_ptr<Feed> feed_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(),
                                                                  archive_read_free};
  // libarchive sets the modes and times of extracted folders only when this is freed.
  std::unique_ptr<archive, decltype(&archive_write_free)> disk_{nullptr, archive_write_free};
  std::string buffer_;
};

using OwnedEntry = std::unique_ptr<archive_entry, decltype(&archive_entry_free)>;
// Takes the next piece of a stream.
using Sink = std::function<void(std::string_view)>;

// Writes an uncompressed archive.
class Writer {
 public:
  enum class Links : uint8_t { as_links, as_copies };  // How hard links are stored.

  explicit Writer(int fd, Links links = Links::as_links);
  // What `sink` throws is passed on to the writer's caller.
  explicit Writer(Sink sink);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  void copy(Entry entry, Reader& from);
  void add(const std::string& name, mode_t mode, std::string_view bytes = {});
  // Adds one file, folder or link, with its owner, times and extended attributes. Skips sockets.
  void add_from_disk(const fs::path& path, const std::string& name);

  // Given an entry's name, returns whether to add the entry and whether to descend into it.
  using Filter = std::function<std::pair<bool, bool>(const std::string&)>;
  // Adds the contents of `folder` recursively, sorted by name.
  void add_contents(const fs::path& folder, const Filter& filter, const std::string& prefix = {});
  // Adds an entry, whose data must follow through `write`.
  void begin(Entry entry);
  void write(std::string_view bytes);
  void finish();

 private:
  void configure();
  void require_written(la_ssize_t result, const std::string& action);

  Sink sink_;
  std::exception_ptr sink_error_;
  std::unique_ptr<archive, decltype(&archive_write_free)> archive_{archive_write_new(),
                                                                   archive_write_free};
  std::unique_ptr<archive, decltype(&archive_read_free)> disk_{archive_read_disk_new(),
                                                               archive_read_free};
  Links links_ = Links::as_links;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
};

}  // namespace space::tar
