#include "guest/file_writer.hpp"

#include <sys/stat.h>

#include "base/id.hpp"
#include "guest/entries.hpp"

namespace space::guest {
namespace {

struct stat status_of(const Fd& file, const fs::path& path) {
  struct stat info{};
  check(::fstat(file.get(), &info), "inspect ", path);
  return info;
}

// Resolves symlinks in the last component of `path`, so that writing to a symlink replaces its
// target and not the symlink itself. The target need not exist.
fs::path follow_links(fs::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code ignored;
  for (int i = 0; i < kMaxLinks && fs::is_symlink(path, ignored); ++i)
    path = path.parent_path() / fs::read_symlink(path);
  return path;
}

}  // namespace

struct stat require_regular(const Fd& file, const fs::path& path) {
  const struct stat info = status_of(file, path);
  if (S_ISDIR(info.st_mode)) throw Error::from_errno(EISDIR, path.native());
  if (!S_ISREG(info.st_mode))
    throw Error(Code::invalid_argument, path, " is not a regular file").with_errno(EINVAL);
  return info;
}

void FileWriter::open_in_place(const protocol::WriteFile& request, const ProcessUser& owner) {
  constexpr int kFlags = O_WRONLY | O_NONBLOCK | O_CLOEXEC;
  file_ = Fd{::open(path_.c_str(), kFlags | O_CREAT | O_EXCL, 0644)};
  // O_EXCL tells whether the file is new. Programs that watch files through E2B's API expect three
  // events for a new file (create, chmod and write), so set the mode in a separate call.
  if (file_) {
    check(::fchmod(file_.get(), mode_.value_or(0644)), "set the mode of ", path_);
  } else {
    if (errno != EEXIST) check(-1, "write ", path_);
    file_ = Fd{check(::open(path_.c_str(), kFlags | O_TRUNC), "write ", path_)};
  }
  if (require_regular(file_, path_).st_uid != owner.uid) {
    [[maybe_unused]] const int owned = ::fchown(file_.get(), owner.uid, owner.gid);
  }
  replace_attributes(path_, request.attributes);
}

FileWriter::FileWriter(const User& user, const fs::path& path, const protocol::WriteFile& request)
    : mode_(request.mode) {
  Fd existing;
  {
    const ScopedUser as_user{user};
    path_ = follow_links(path);
    if (request.make_parents) make_folder(path_.parent_path());
    if (request.in_place) {
      open_in_place(request, user.credentials);
      return;
    }
    const int appending = request.append ? O_APPEND | O_CREAT : 0;
    // Opening the file as the user checks that the user may write it. O_NONBLOCK keeps the open
    // from blocking on a FIFO that has no reader.
    existing = Fd{
        ::open(path_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC | appending, mode_.value_or(0666))};
    if (!existing && errno != ENOENT) {
      // ENXIO means a special file, such as a socket or a FIFO with no reader.
      if (errno == ENXIO) errno = EINVAL;
      check(-1, "write ", path_);
    }
    folder_ = Fd{check(::open(path_.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC),
                       "write ", path_)};
    if (!existing) open_temp_file(existing);
  }
  if (!existing) return;
  require_regular(existing, path_);
  if (request.append) {
    append_buffer_.emplace();
    file_ = std::move(existing);
    return;
  }
  // Create the temporary file as root. The user may write the existing file, but may not be allowed
  // to create a file in its folder, or to give the new file the same owner.
  try {
    open_temp_file(existing);
  } catch (const Error& error) {
    // No temporary file can be created in /proc or /sys. Write such a file directly, since it has
    // no stored content that a partial write could damage.
    if (error.system_errno() != ENOENT && error.system_errno() != EACCES &&
        error.system_errno() != EPERM)
      throw;
    file_ = std::move(existing);
  }
}

void FileWriter::open_temp_file(const Fd& existing) {
  const std::string name = ".space-upload-" + to_hex(random_bytes(8));
  file_ = Fd{check(::openat(folder_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                            existing ? 0600 : mode_.value_or(0666)),
                   "write ", path_)};
  temp_name_ = name;
  if (!existing) return;
  const struct stat old = status_of(existing, path_);
  [[maybe_unused]] const int owned = ::fchown(file_.get(), old.st_uid, old.st_gid);
  if (!mode_) mode_ = old.st_mode & 0777;
}

FileWriter::~FileWriter() {
  if (committed_) return;
  if (!temp_name_.empty()) ::unlinkat(folder_.get(), temp_name_.c_str(), 0);
}

void FileWriter::write(std::string_view bytes) {
  if (append_buffer_) {
    *append_buffer_ += bytes;
    return;
  }
  try {
    write_all(file_.get(), bytes);
  } catch (const Error& error) {
    throw Error::from_errno(error.system_errno(), cat("write ", path_));
  }
}

void FileWriter::flush_append_buffer() {
  const std::string& bytes = append_buffer_.value();
  const ssize_t written = check(::write(file_.get(), bytes.data(), bytes.size()), "write ", path_);
  if (written == std::ssize(bytes)) return;
  // A short write means that the disk is full. Remove the partial append, unless another writer has
  // appended to the file since.
  const off_t end = ::lseek(file_.get(), 0, SEEK_CUR);
  if (status_of(file_, path_).st_size == end)
    check(::ftruncate(file_.get(), end - written), "undo the append to ", path_);
  throw Error::from_errno(ENOSPC, cat("write ", path_));
}

void FileWriter::commit() {
  if (append_buffer_) flush_append_buffer();
  if (!temp_name_.empty()) {
    if (mode_) check(::fchmod(file_.get(), *mode_), "set the mode of ", path_);
    check(::renameat(folder_.get(), temp_name_.c_str(), folder_.get(), path_.filename().c_str()),
          "replace ", path_);
  }
  committed_ = true;
}

}  // namespace space::guest
