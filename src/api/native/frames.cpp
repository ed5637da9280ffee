#include "api/native/frames.hpp"

#include "http/sse.hpp"

namespace space::api::native {

void EventFrames::add_text(std::string_view type, std::string object, std::optional<uint64_t> id) {
  http::append_event_head(pending_, type, id);
  pending_.append(object).append("\n\n");
}

void EventFrames::add_keep_alive() { pending_ += http::kKeepAliveComment; }

Task<> EventFrames::flush() {
  co_await exchange_.write(pending_);
  pending_.clear();
}

}  // namespace space::api::native
