#include "api/native/frames.hpp"

#include "base/crypto.hpp"
#include "base/defer.hpp"
#include "http/sse.hpp"

namespace space::api::native {

Task<> FrameWriter::flush() {
  while (writing_ || paused_) co_await idle_.wait();
  writing_ = true;
  const Defer done{[this] {
    writing_ = false;
    idle_.notify_all();
  }};
  co_await write_pending();
}

void FrameWriter::append_data(std::string& object, std::string_view bytes) {
  object.reserve(object.size() + bytes.size() / 3 * 4 + 64);
  append_base64(object.append(R"("data_base64":")"), bytes);
  object += "\"}";
}

Task<> FrameWriter::pause() {
  paused_ = true;
  while (writing_) co_await idle_.wait();
}

void SseFrameWriter::add_text(std::string_view type, std::string object,
                              std::optional<uint64_t> id) {
  http::append_event_head(pending_, type, id);
  pending_.append(object).append("\n\n");
}

// Encodes directly into the buffer, which keeps its capacity between events, to avoid a copy.
void SseFrameWriter::add_data(std::string_view type, std::string head, std::string_view bytes,
                              uint64_t id) {
  http::append_event_head(pending_, type, id);
  append_data(pending_.append(head), bytes);
  pending_ += "\n\n";
}

void SseFrameWriter::add_keep_alive() { pending_ += http::kKeepAliveComment; }

// The frames go out in one write with the end of the response.
Task<> SseFrameWriter::finish() {
  exchange_.queue(std::exchange(pending_, {}));
  co_return;
}

Task<> SseFrameWriter::write_pending() {
  co_await exchange_.write(pending_);
  pending_.clear();
}

}  // namespace space::api::native
