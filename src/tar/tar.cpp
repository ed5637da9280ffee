#include "tar/tar.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "base/time.hpp"

namespace space::tar {

namespace {

constexpr size_t kBlockBytes = 256 * kKiB;
// libarchive keeps all of a sparse file's map in memory, and sets no limit on its length.
constexpr int64_t kMaxHeaderMib = 4;

Error failure(archive* source, std::string_view action) {
  const char* reason = archive_error_string(source);
  const int number = archive_errno(source);
  return Error(Code::failed_precondition, "cannot ", action, ": ",
               reason == nullptr ? "it is damaged" : reason,
               number > 0 && number != EILSEQ
                   ? cat(" (", std::generic_category().message(number), ')')
                   : "");
}

// Throws if `status` is an error. Warnings are ignored: libarchive warns about a non-ASCII name,
// and then passes the name through unchanged.
void require(int status, archive* source, std::string_view action) {
  if (status < ARCHIVE_WARN) throw failure(source, action);
}

}  // namespace

std::string clean_name(std::string_view name) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(name, '/')) {
    if (part == ".." && parts.empty())
      throw Error(Code::invalid_argument, "the entry ", quote(name), " leads out of its root");
    if (part == "..") {
      parts.pop_back();
    } else if (part != ".") {
      parts.emplace_back(part);
    }
  }
  return join(parts, "/");
}

std::string name_of(Entry entry) {
  const char* name = archive_entry_pathname(entry);
  return clean_name(name == nullptr ? "" : name);
}

Reader::Reader(int fd) : decoder_(archive_read_new(), archive_read_free) {
  const off_t start = ::lseek(fd, 0, SEEK_CUR);
  for (const auto enable : {archive_read_support_format_raw, archive_read_support_format_empty,
                            archive_read_support_filter_gzip, archive_read_support_filter_zstd,
                            archive_read_support_filter_xz, archive_read_support_filter_bzip2})
    enable(decoder_.get());
  require(archive_read_open_fd(decoder_.get(), fd, kBlockBytes), decoder_.get(),
          "read the archive");
  if (start < 0 || is_compressed()) {
    Entry whole = nullptr;
    const int status = archive_read_next_header(decoder_.get(), &whole);
    require(status, decoder_.get(), "read the archive");
    open([this, status] { return status == ARCHIVE_EOF ? std::string_view{} : decode(); });
    return;
  }
  // A plain file is read directly, so that skipping an entry does not read its data.
  decoder_.reset();
  check(::lseek(fd, start, SEEK_SET), "read the archive");
  open(
      [fd, block = std::string(kBlockBytes, '\0')]() mutable {
        const ssize_t count = check(::read(fd, block.data(), block.size()), "read the archive");
        return std::string_view{block.data(), static_cast<size_t>(count)};
      },
      [fd](int64_t count) {
        // The last byte is left to be read, because a seek does not notice the end of the file.
        return ::lseek(fd, count - 1, SEEK_CUR) < 0 ? 0 : count - 1;
      });
}

Reader::Reader(Source source) { open(std::move(source)); }

void Reader::open(Source source, std::function<int64_t(int64_t)> skip) {
  buffer_.resize(kBlockBytes);
  Source limited = [this, source = std::move(source)] {
    if (header_bytes_ > kMaxHeaderMib * kMiB)
      throw Error(Code::invalid_argument, "an entry of the archive has a header of over ",
                  kMaxHeaderMib, " MiB");
    const std::string_view piece = source();
    if (header_bytes_) *header_bytes_ += std::ssize(piece);
    return piece;
  };
  feed_ = std::make_unique<Feed>(std::move(limited), std::move(skip));
  archive_read_support_format_tar(archive_.get());
  archive_read_support_format_empty(archive_.get());
  if (!feed_->open(archive_.get())) fail();
}

std::string_view Reader::decode() {
  const void* bytes = nullptr;
  size_t size = 0;
  int64_t offset = 0;
  require(archive_read_data_block(decoder_.get(), &bytes, &size, &offset), decoder_.get(),
          "read the archive");
  return {static_cast<const char*>(bytes), size};
}

void Reader::fail() const {
  feed_->rethrow();
  throw failure(archive_.get(), "read the archive");
}

bool Reader::is_truncated() const {
  feed_->rethrow();
  const char* reason = archive_error_string(archive_.get());
  return reason != nullptr && std::string_view{reason}.starts_with("Truncated ");
}

Entry Reader::next() {
  // What is left of the previous entry must not count as a part of this header.
  if (is_in_entry_ && !skip()) fail();
  Entry entry = nullptr;
  header_bytes_ = 0;
  const int status = archive_read_next_header(archive_.get(), &entry);
  header_bytes_.reset();
  if (status == ARCHIVE_EOF) return nullptr;
  if (status == ARCHIVE_RETRY || status < ARCHIVE_WARN) fail();
  is_in_entry_ = true;
  // This is called only because it throws if the name escapes the root.
  name_of(entry);
  if (const char* target = archive_entry_hardlink(entry))
    archive_entry_copy_hardlink(entry, clean_name(target).c_str());
  return entry;
}

std::string_view Reader::read() {
  const ssize_t count = archive_read_data(archive_.get(), buffer_.data(), buffer_.size());
  if (count < 0) fail();
  return {buffer_.data(), static_cast<size_t>(count)};
}

std::optional<Extent> Reader::read_extent() {
  const void* bytes = nullptr;
  size_t size = 0;
  int64_t offset = 0;
  const int status = archive_read_data_block(archive_.get(), &bytes, &size, &offset);
  if (status == ARCHIVE_EOF) return std::nullopt;
  if (status == ARCHIVE_OK) return Extent{offset, {static_cast<const char*>(bytes), size}};
  if (is_truncated()) throw Error(Code::invalid_argument, "unexpected EOF in the archive");
  fail();
}

bool Reader::skip() {
  is_in_entry_ = false;
  if (archive_read_data_skip(archive_.get()) >= ARCHIVE_WARN) return true;
  if (is_truncated()) return false;
  fail();
}

void Reader::extract(Entry entry, int flags) {
  if (!disk_) disk_.reset(archive_write_disk_new());
  archive_write_disk_set_options(disk_.get(), flags | ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM |
                                                  ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_XATTR);
  const int status = archive_read_extract2(archive_.get(), entry, disk_.get());
  // libarchive reports even a failed write as a mere warning. The only warning that is harmless is
  // about extended attributes that could not be set.
  const char* reason = archive_error_string(archive_.get());
  if (status == ARCHIVE_OK ||
      (status == ARCHIVE_WARN && reason != nullptr &&
       std::string_view{reason}.find("extended attributes") != std::string::npos))
    return;
  throw failure(archive_.get(), "write " + quote(archive_entry_pathname(entry)));
}

Writer::Writer(int fd, Links links) : links_(links) {
  configure();
  require(archive_write_open_fd(archive_.get(), fd), archive_.get(), "write the archive");
}

Writer::Writer(Sink sink) : sink_(std::move(sink)) {
  configure();
  // An exception cannot pass through C, so it is kept until libarchive has returned.
  const auto write = [](archive*, void* self, const void* bytes, size_t size) -> la_ssize_t {
    Writer& writer = *static_cast<Writer*>(self);
    if (!writer.sink_) return ARCHIVE_FATAL;
    try {
      writer.sink_({static_cast<const char*>(bytes), size});
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      writer.sink_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  require(archive_write_open(archive_.get(), this, nullptr, write, nullptr), archive_.get(),
          "write the archive");
}

// libarchive would complete an unfinished archive, and the sink would then take it for whole.
Writer::~Writer() { sink_ = nullptr; }

void Writer::require_written(la_ssize_t result, const std::string& action) {
  if (sink_error_) std::rethrow_exception(sink_error_);
  if (result < 0) require(static_cast<int>(result), archive_.get(), action);
}

void Writer::configure() {
  archive_write_set_format_pax_restricted(archive_.get());
  archive_write_set_options(archive_.get(), "hdrcharset=BINARY");
  archive_write_set_bytes_per_block(archive_.get(), kBlockBytes);
  archive_write_set_bytes_in_last_block(archive_.get(), 1);
  archive_read_disk_set_behavior(disk_.get(), ARCHIVE_READDISK_NO_ACL | ARCHIVE_READDISK_NO_FFLAGS |
                                                  ARCHIVE_READDISK_NO_SPARSE);
}

void Writer::begin(Entry entry) {
  // Drop the access and change times, so that the same files always give the same archive.
  archive_entry_unset_atime(entry);
  archive_entry_unset_ctime(entry);
  require_written(archive_write_header(archive_.get(), entry),
                  "pack " + quote(archive_entry_pathname(entry)));
}

void Writer::write(std::string_view bytes) {
  const la_ssize_t written = archive_write_data(archive_.get(), bytes.data(), bytes.size());
  if (written < 0) require_written(ARCHIVE_FATAL, "write the archive");
}

void Writer::copy(Entry entry, Reader& from) {
  begin(entry);
  for (;;) {
    const std::string_view piece = from.read();
    if (piece.empty()) break;
    write(piece);
  }
}

void Writer::add(const std::string& name, mode_t mode, std::string_view bytes) {
  const OwnedEntry entry{archive_entry_new(), archive_entry_free};
  archive_entry_copy_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), mode);
  archive_entry_set_size(entry.get(), std::ssize(bytes));
  archive_entry_set_mtime(entry.get(), now().time_since_epoch() / 1s, 0);
  begin(entry.get());
  if (!bytes.empty()) write(bytes);
}

void Writer::add_from_disk(const fs::path& path, const std::string& name) {
  struct stat info{};
  check(::lstat(path.c_str(), &info), "read ", path);
  if (S_ISSOCK(info.st_mode)) return;
  const OwnedEntry entry{archive_entry_new(), archive_entry_free};
  archive_entry_copy_pathname(entry.get(), name.c_str());
  archive_entry_copy_sourcepath(entry.get(), path.c_str());
  const Fd file = S_ISREG(info.st_mode) ? open_file(path, O_RDONLY) : Fd{};
  require(archive_read_disk_entry_from_file(disk_.get(), entry.get(), file.get(), &info),
          disk_.get(), cat("read ", path));
  if (file && info.st_nlink > 1 && links_ == Links::as_links) {
    if (const auto [first, is_new] = linked_.try_emplace({info.st_dev, info.st_ino}, name);
        !is_new) {
      archive_entry_copy_hardlink(entry.get(), first->second.c_str());
      archive_entry_set_size(entry.get(), 0);
      return begin(entry.get());
    }
  }
  begin(entry.get());
  std::string buffer(file ? std::min<size_t>(info.st_size, kBlockBytes) : 0, '\0');
  for (ssize_t left = file ? info.st_size : 0, got = 1; left > 0 && got > 0; left -= got) {
    got = check(::read(file.get(), buffer.data(), buffer.size()), "read ", path);
    write({buffer.data(), static_cast<size_t>(got)});
  }
}

void Writer::add_contents(const fs::path& folder, const Filter& filter, const std::string& prefix) {
  for (const fs::directory_entry& item :
       std::set<fs::directory_entry>{fs::directory_iterator{folder}, {}}) {
    const std::string name = cat(prefix, item.path().filename());
    const auto [adds, enters] = filter(name);
    if (adds) add_from_disk(item.path(), name);
    if (enters && !item.is_symlink() && item.is_directory())
      add_contents(item.path(), filter, name + '/');
  }
}

void Writer::finish() { require_written(archive_write_close(archive_.get()), "write the archive"); }

}  // namespace space::tar
