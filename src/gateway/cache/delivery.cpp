#include "gateway/cache/delivery.hpp"

#include "gateway/cache/cache_rules.hpp"

namespace space::gateway {
namespace {

// Takes the same response from the site again, and passes on only what the guest still lacks.
class Resumer final : public Responder {
 public:
  Resumer(CacheEntry& entry, int64_t sent_bytes, Responder& next)
      : entry_(entry), sent_bytes_(sent_bytes), next_(next) {}

  void start(ResponseHead head) override {
    const auto is_same = [&](const char* name) {
      return head.headers.get(name) == entry_.headers().get(name);
    };
    if (head.status != 200 || !is_same("content-length") || !is_same("etag") ||
        !is_same("last-modified"))
      throw changed();
  }

  Task<> write(std::string_view piece) override {
    co_await next_.write(co_await without_sent(piece));
  }

  Task<> finish(std::string_view last_piece, const http::Headers& trailers) override {
    last_piece = co_await without_sent(last_piece);
    if (compared_bytes_ < sent_bytes_) throw changed();
    co_await next_.finish(last_piece, trailers);
  }

 private:
  static Error changed() {
    return Error(Code::unavailable, "the cached answer broke off, and the site now gives another");
  }

  Task<std::string_view> without_sent(std::string_view piece) {
    while (compared_bytes_ < sent_bytes_ && !piece.empty()) {
      const std::string_view sent =
          (co_await entry_.read(compared_bytes_, buffer_))
              .substr(0, std::min<size_t>(piece.size(), sent_bytes_ - compared_bytes_));
      if (sent.empty() || !piece.starts_with(sent)) throw changed();
      piece.remove_prefix(sent.size());
      compared_bytes_ += std::ssize(sent);
    }
    co_return piece;
  }

  CacheEntry& entry_;
  int64_t sent_bytes_;
  Responder& next_;
  int64_t compared_bytes_ = 0;
  std::string buffer_;
};

// Waits until the entry has more than `sent_bytes`, or is complete. Returns false if it will not.
// This polls, because the writer may be another process.
Task<bool> until_grown(CacheEntry& entry, int64_t sent_bytes) {
  constexpr Duration kStallTimeout = 30s;
  using enum CacheEntry::State;
  // The last byte waits until the entry is complete, so that the guest cannot take a response as
  // whole that turns out not to be.
  for (Duration waited{}; entry.state() == filling && entry.body_bytes() <= sent_bytes + 1;) {
    if (waited > kStallTimeout) co_return false;
    const Duration pause = std::clamp<Duration>(waited / 2, 2ms, 50ms);
    co_await sleep_for(pause);
    waited += pause;
    entry.refresh();
  }
  co_return entry.state() != abandoned;
}

}  // namespace

Task<> deliver(CacheEntry& entry, const Fetch& fetch, Responder& responder) {
  ResponseHead head{200, entry.headers()};
  head.headers.remove("age");
  head.headers.add("age", cat(age_of(entry.headers(), entry.validated_at(), now()) / 1s));
  responder.start(std::move(head));
  entry.note_use();

  Checksum checksum = entry.begin_checksum();
  int64_t sent_bytes = 0;
  for (std::string buffer; co_await until_grown(entry, sent_bytes);) {
    const bool is_complete = entry.state() == CacheEntry::State::complete;
    std::string_view piece = co_await entry.read(sent_bytes, buffer);
    const bool is_last = sent_bytes + std::ssize(piece) == entry.body_bytes();
    if (is_last && !is_complete) piece.remove_suffix(1);
    checksum.add(piece);
    if (is_last && is_complete && entry.is_intact(checksum))
      co_return co_await responder.finish(piece, {});
    if (piece.empty() || (is_last && is_complete)) {
      entry.remove();
      break;
    }
    co_await responder.write(piece);
    sent_bytes += std::ssize(piece);
  }
  Resumer resumer{entry, sent_bytes, responder};
  co_await fetch(sent_bytes == 0 ? responder : resumer);
}

}  // namespace space::gateway
