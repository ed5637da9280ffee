#include "gateway/cache/http_cache.hpp"

#include <sys/statvfs.h>

#include "base/crypto.hpp"
#include "base/defer.hpp"
#include "gateway/cache/cache_rules.hpp"
#include "gateway/cache/delivery.hpp"

namespace space::gateway {

// Takes the site's response. If that can be stored, it goes into the cache as fast as it arrives,
// and the guest is served from the file. So a slow guest holds up nobody who reads along.
class HttpCache::Filler final : public Responder {
 public:
  // `entry` is one that we have claimed, or else one that this response is to confirm or replace.
  Filler(HttpCache& cache, std::string name, std::unique_ptr<CacheEntry>& entry,
         const http::Headers& request, bool is_conditional, Responder& guest)
      : cache_(cache),
        name_(std::move(name)),
        entry_(entry),
        request_(request),
        is_conditional_(is_conditional),
        guest_(guest) {}

  bool has_confirmed() const { return mode_ == Mode::confirmed; }

  void start(ResponseHead head) override {
    changed_.notify_all();
    if (is_conditional_ && head.status == 304) {
      mode_ = Mode::confirmed;
      // The stored headers cannot be updated, so an entry whose terms have changed serves only once
      // more.
      const auto terms = head.headers.get("cache-control");
      return terms && terms != entry_->headers().get("cache-control") ? entry_->remove()
                                                                      : entry_->note_validation();
    }
    mode_ = begin_storing(head) ? Mode::storing : Mode::passing;
    guest_.start(std::move(head));
  }

  Task<> write(std::string_view piece) override {
    if (!co_await store(piece, false)) co_await guest_.write(piece);
  }

  Task<> finish(std::string_view last_piece, const http::Headers& trailers) override {
    trailers_ = trailers;
    if (!co_await store(last_piece, true)) co_await guest_.finish(last_piece, trailers);
  }

  // Sends the guest what has been stored.
  Task<> drain() {
    co_await changed_.until([this] { return mode_ != Mode::waiting; });
    if (mode_ == Mode::passing || mode_ == Mode::confirmed) co_return;
    std::string buffer;
    for (int64_t sent_bytes = 0;;) {
      co_await changed_.until(
          [&] { return mode_ != Mode::storing || sent_bytes < entry_->body_bytes(); });
      const bool is_all_there = mode_ != Mode::storing;
      const int64_t stored_bytes = entry_->body_bytes();
      const std::string_view piece = co_await entry_->read(sent_bytes, buffer);
      if (piece.empty() && sent_bytes < stored_bytes)
        throw Error(Code::internal, "cannot read a file of the cache");
      sent_bytes += std::ssize(piece);
      const bool is_last = is_all_there && sent_bytes == stored_bytes;
      if (is_last && mode_ == Mode::stored) co_return co_await guest_.finish(piece, trailers_);
      co_await guest_.write(piece);
      if (is_last) break;
    }
    mode_ = Mode::passing;
    changed_.notify_all();
  }

 private:
  enum class Mode : uint8_t { waiting, confirmed, passing, storing, stored, out_of_room };

  bool begin_storing(const ResponseHead& head) {
    const auto length =
        parse_number<int64_t>(head.headers.get("content-length").value_or("0")).value_or(0);
    const bool is_storable = may_store(head) && cache_.has_room_for(length, length);
    // An error of the server may pass, and says nothing about the next answer.
    if (!is_storable && head.status == 200) cache_.note_uncacheable(name_);
    if (entry_->state() != CacheEntry::State::claimed && head.status < 500) {
      entry_->remove();
      if (is_storable) entry_ = cache_.open(name_);
    }
    if (!entry_ || entry_->state() != CacheEntry::State::claimed) return false;
    try {
      http::Headers shared = head.headers;
      shared.remove("set-cookie");
      if (is_storable) entry_->begin(std::move(shared), variant_of(request_, head.headers));
      if (is_storable) return true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the disk is full.
    }
    entry_->give_up();
    return false;
  }

  // Returns false if the piece must go straight to the guest, who by then has all that came before.
  Task<bool> store(std::string_view piece, bool is_last) {
    if (mode_ != Mode::storing) co_return mode_ == Mode::confirmed;
    const int64_t bytes_before = entry_->body_bytes();
    bool is_stored = false;
    try {
      if (cache_.has_room_for(bytes_before + std::ssize(piece), std::ssize(piece))) {
        co_await entry_->append(piece);
        is_stored = true;
        if (is_last) entry_->commit();
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the disk is full.
    }
    if (is_last || !is_stored) {
      entry_->give_up();
      mode_ = is_stored ? Mode::stored : Mode::out_of_room;
    }
    changed_.notify_all();
    if (!is_stored) co_await changed_.until([this] { return mode_ == Mode::passing; });
    co_return is_stored;
  }

  HttpCache& cache_;
  std::string name_;
  std::unique_ptr<CacheEntry>& entry_;
  const http::Headers& request_;
  bool is_conditional_;
  Responder& guest_;
  Mode mode_ = Mode::waiting;
  http::Headers trailers_;
  Notifier changed_;
};

Task<> HttpCache::serve(http::Request& request, const std::string& url, bool has_body,
                        const Fetch& fetch, Responder& responder) {
  const std::string name = sha256_hex(url);
  if (request.method != "GET" && request.method != "HEAD") {
    // The request may change what the URL has, at any time until it is answered.
    const auto invalidate = [&] { ::unlinkat(folder_.get(), name.c_str(), 0); };
    invalidate();
    const Defer afterwards{invalidate};
    co_return co_await fetch(responder);
  }
  std::unique_ptr<CacheEntry> entry;
  if (!has_body && may_use_cache(request)) entry = co_await find(name);
  if (!entry) co_return co_await fetch(responder);

  http::Headers conditions;
  if (entry->state() != CacheEntry::State::claimed &&
      entry->variant() == variant_of(request.headers, entry->headers())) {
    if (is_fresh(request.headers, entry->headers(),
                 age_of(entry->headers(), entry->validated_at(), now())))
      co_return co_await deliver(*entry, fetch, responder);
    conditions = conditions_for(entry->headers());
  }
  const http::Headers as_sent = request.headers;
  for (const auto& [field, value] : conditions) request.headers.add(field, value);
  Filler filler{*this, name, entry, as_sent, !conditions.empty(), responder};
  co_await both(fetch(filler), filler.drain());
  request.headers = as_sent;
  if (filler.has_confirmed()) co_await deliver(*entry, fetch, responder);
}

// Returns an entry that has a head or that we have claimed, or null if the cache is of no use.
Task<std::unique_ptr<CacheEntry>> HttpCache::find(const std::string& name) {
  constexpr Duration kHeadTimeout = 5s;  // The other request may be a long poll.
  if (const auto known = uncacheable_.find(name);
      known != uncacheable_.end() && now() < known->second)
    co_return nullptr;
  std::unique_ptr<CacheEntry> entry = open(name);
  if (entry && entry->state() == CacheEntry::State::abandoned) entry = open(name);
  for (Duration waited{}; entry && entry->state() == CacheEntry::State::awaited; entry->refresh()) {
    if (waited > kHeadTimeout) co_return nullptr;
    const Duration pause = std::clamp<Duration>(waited / 4, 1ms, 25ms);
    co_await sleep_for(pause);
    waited += pause;
  }
  if (entry && entry->state() == CacheEntry::State::abandoned) co_return nullptr;
  co_return entry;
}

std::unique_ptr<CacheEntry> HttpCache::open(const std::string& name) const {
  try {
    return std::make_unique<CacheEntry>(folder_, name);
  } catch (const Error&) {
    return nullptr;  // The disk is full, or has a fault. The site can still answer.
  }
}

bool HttpCache::has_room_for(int64_t total_bytes, int64_t more_bytes) const {
  constexpr int64_t kMinFilesThatFit = 4;
  struct statvfs disk{};
  return total_bytes <= settings_.cache_mib * kMiB / kMinFilesThatFit &&
         ::fstatvfs(folder_.get(), &disk) == 0 &&
         static_cast<int64_t>(disk.f_bavail * disk.f_frsize) - more_bytes >
             settings_.keep_free_bytes;
}

void HttpCache::note_uncacheable(const std::string& name) {
  constexpr size_t kMaxRemembered = 256;
  if (uncacheable_.size() >= kMaxRemembered) uncacheable_.clear();
  uncacheable_[name] = now() + 1min;
}

}  // namespace space::gateway
