#include "gateway/cache/cache_entry.hpp"

#include <sys/stat.h>
#include <sys/uio.h>

#include "base/sparse.hpp"
#include "gateway/stored_headers.hpp"

namespace space::gateway {
namespace {

constexpr uint32_t kEntryFormat = 1;
constexpr uint32_t kMaxStoredHeadBytes = 128 * kKiB;

struct StoredHead {
  std::string variant;
  StoredHeaders headers;
};

template <class Struct>
std::string_view bytes_of(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace

// Every gateway process has a user of its own, so the file is open to all who can reach the folder.
CacheEntry::CacheEntry(const Fd& folder, std::string name)
    : folder_(folder),
      name_(std::move(name)),
      file_(check(::openat(folder.get(), name_.c_str(),
                           O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666),
                  "open a file of the cache")) {
  refresh();
}

// Takes or releases the filler's lock, or returns whether it could be taken.
bool CacheEntry::lock(int command, short type) const {
  struct flock whole{.l_type = type};
  return ::fcntl(file_.get(), command, &whole) == 0 &&
         (command != F_OFD_GETLK || whole.l_type == F_UNLCK);
}

void CacheEntry::load() {
  std::string start = read_up_to(file_, 0, head_.empty() ? 2 * kKiB : sizeof(Prefix));
  if (start.size() < sizeof(Prefix)) return;
  start.copy(reinterpret_cast<char*>(&prefix_), sizeof(Prefix));
  if (head_.empty()) {
    if (prefix_.format != kEntryFormat || prefix_.head_bytes > kMaxStoredHeadBytes) return;
    const size_t size = sizeof(Prefix) + prefix_.head_bytes;
    if (start.size() < size) start = read_up_to(file_, 0, size);
    if (start.size() < size) return;
    const std::string_view head =
        std::string_view{start}.substr(sizeof(Prefix), prefix_.head_bytes);
    try {
      auto stored = protocol::decode_fields<StoredHead>(head);
      variant_ = std::move(stored.variant);
      headers_ = from_stored(std::move(stored.headers));
    } catch (const Error&) {
      return;
    }
    head_ = head;
  }
  state_ = prefix_.body_bytes < 0 ? State::filling : State::complete;
  body_bytes_ = state_ == State::complete ? prefix_.body_bytes : size_of(file_) - body_offset();
}

void CacheEntry::refresh() {
  if (state_ != State::awaited && state_ != State::filling) return;
  load();
  const bool may_claim = state_ == State::awaited;
  if (state_ == State::complete || !lock(may_claim ? F_OFD_SETLK : F_OFD_GETLK, F_WRLCK)) return;
  // Nobody is filling it. Whoever was may have finished since the first look.
  struct stat info{};
  check(::fstat(file_.get(), &info), "look at a file of the cache");
  if (may_claim && info.st_size == 0 && info.st_nlink > 0) {
    state_ = State::claimed;
    return;
  }
  lock(F_OFD_SETLK, F_UNLCK);
  load();
  if (state_ == State::complete) return;
  state_ = State::abandoned;
  remove();
}

void CacheEntry::remove() {
  // If this file has no name any more, the name may belong to a newer one.
  if (struct stat info{}; ::fstat(file_.get(), &info) == 0 && info.st_nlink > 0)
    ::unlinkat(folder_.get(), name_.c_str(), 0);
}

Task<std::string_view> CacheEntry::read(int64_t offset, std::string& buffer) const {
  constexpr int64_t kPieceBytes = 256 * kKiB;
  const auto size = static_cast<size_t>(std::min(body_bytes_ - offset, kPieceBytes));
  if (size == 0) co_return std::string_view{};
  if (buffer.size() < size) buffer.resize(size);
  const iovec room{buffer.data(), size};
  const auto read_with = [&](int flags) {
    return ::preadv2(file_.get(), &room, 1, body_offset() + offset, flags);
  };
  // What is in the page cache is not worth a trip to another thread.
  ssize_t count = read_with(RWF_NOWAIT);
  if (count <= 0) count = co_await offload([&] { return read_with(0); });
  co_return std::string_view{buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

Checksum CacheEntry::begin_checksum() const {
  Checksum checksum;
  checksum.add(head_);
  return checksum;
}

void CacheEntry::save_time(int64_t Prefix::* field) {
  prefix_.*field = now().time_since_epoch().count();
  const auto offset =
      reinterpret_cast<char*>(&(prefix_.*field)) - reinterpret_cast<char*>(&prefix_);
  [[maybe_unused]] const ssize_t written =
      ::pwrite(file_.get(), &(prefix_.*field), sizeof(int64_t), offset);
}

void CacheEntry::note_validation() { save_time(&Prefix::validated_at_us); }

void CacheEntry::note_use() {
  if (now() - Time{Duration{prefix_.used_at_us}} > 1min) save_time(&Prefix::used_at_us);
}

void CacheEntry::begin(http::Headers headers, std::string variant) {
  protocol::encode_fields(head_, StoredHead{variant, to_stored(headers)});
  headers_ = std::move(headers);
  variant_ = std::move(variant);
  const int64_t time = now().time_since_epoch().count();
  prefix_ = {.format = kEntryFormat,
             .head_bytes = static_cast<uint32_t>(head_.size()),
             .validated_at_us = time,
             .used_at_us = time};
  written_ = begin_checksum();
  write_at(file_, 0, cat(bytes_of(prefix_), head_));
}

Task<> CacheEntry::append(std::string_view piece) {
  if (piece.empty()) co_return;
  co_await offload([&] {
    written_.value().add(piece);
    write_at(file_, body_offset() + body_bytes_, piece);
  });
  body_bytes_ += std::ssize(piece);
}

// The length goes last, because a reader takes it as the sign that the checksum is there.
void CacheEntry::commit() {
  write_at(file_, offsetof(Prefix, checksum), bytes_of(written_.value().value()));
  write_at(file_, offsetof(Prefix, body_bytes), bytes_of(body_bytes_));
  state_ = State::complete;
  lock(F_OFD_SETLK, F_UNLCK);
}

void CacheEntry::give_up() {
  if (state_ != State::claimed) return;
  state_ = State::abandoned;
  remove();
  lock(F_OFD_SETLK, F_UNLCK);
}

}  // namespace space::gateway
