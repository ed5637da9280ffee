#pragma once

#include <archive.h>

#include <exception>
#include <functional>
#include <string_view>

namespace space::tar {

// Returns the next piece of a stream, which is valid until the next call, or an empty view at the
// stream's end.
using Source = std::function<std::string_view()>;

// Feeds a Source to libarchive. An exception cannot pass through C, so it is kept until libarchive
// has returned.
class Feed {
 public:
  // `skip`, if it is given, tries to pass over that many bytes, and returns how many it did.
  explicit Feed(Source source, std::function<int64_t(int64_t)> skip = {})
      : source_(std::move(source)), skip_(std::move(skip)) {}
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;

  // Makes `reader` read from the source, and returns whether it could begin.
  bool open(archive* reader) {
    return archive_read_open2(reader, this, nullptr, read, skip_ ? skip : nullptr, nullptr) >=
           ARCHIVE_WARN;
  }
  // Throws what the source has thrown, if anything.
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  static la_ssize_t read(archive* /*reader*/, void* self, const void** bytes) {
    Feed& feed = *static_cast<Feed*>(self);
    if (feed.error_) return ARCHIVE_FATAL;
    try {
      const std::string_view piece = feed.source_();
      *bytes = piece.data();
      return std::ssize(piece);
    } catch (...) {
      feed.error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t skip(archive* /*reader*/, void* self, la_int64_t count) {
    return static_cast<Feed*>(self)->skip_(count);
  }

  Source source_;
  std::function<int64_t(int64_t)> skip_;
  std::exception_ptr error_;
};

}  // namespace space::tar
