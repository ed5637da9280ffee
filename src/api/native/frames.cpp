#include "api/native/frames.hpp"

#include "base/defer.hpp"
#include "http/sse.hpp"

namespace space::api::native {

Task<> Frames::flush() {
  while (writing_ || held_) co_await idle_.wait();
  writing_ = true;
  const Defer done{[this] {
    writing_ = false;
    idle_.notify_all();
  }};
  co_await write_pending();
}

Task<> Frames::hold() {
  held_ = true;
  while (writing_) co_await idle_.wait();
}

void EventFrames::add_text(std::string_view type, std::string object, std::optional<uint64_t> id) {
  http::append_event_head(pending_, type, id);
  pending_.append(object).append("\n\n");
}

void EventFrames::add_keep_alive() { pending_ += http::kKeepAliveComment; }

Task<> EventFrames::write_pending() {
  co_await exchange_.write(pending_);
  pending_.clear();
}

}  // namespace space::api::native
