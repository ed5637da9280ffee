#pragma once

#include "http/server.hpp"

namespace space::api::native {

// Where a session's frames go: server-sent events, or a WebSocket.
class FrameWriter {
 public:
  virtual ~FrameWriter() = default;

  // `object` is JSON, and has the type in it already.
  virtual void add_text(std::string_view type, std::string object, std::optional<uint64_t> id) = 0;
  // An object that is `head` and then a last field, data_base64.
  virtual void add_data(std::string_view type, std::string head, std::string_view bytes,
                        uint64_t id) {
    append_data(head, bytes);
    add_text(type, std::move(head), id);
  }
  virtual void add_keep_alive() = 0;
  // Several tasks may flush, and the frames still go out in the order they were added.
  Task<> flush();
  // Lets the write in progress end and holds back the next, so that whoever flushes can be
  // cancelled without cutting a frame in two.
  Task<> pause();
  void resume() { paused_ = false; }

  void add(const char* type, json::object fields, std::optional<uint64_t> id = {}) {
    fields["type"] = type;
    add_text(type, to_text(fields), id);
  }

  void add_error(std::string_view code, std::string_view message, bool retryable) {
    add("error", {{"code", code}, {"message", message}, {"retryable", retryable}});
  }

 protected:
  static void append_data(std::string& object, std::string_view bytes);

 private:
  virtual Task<> write_pending() = 0;

  bool writing_ = false;
  bool paused_ = false;
  Notifier idle_;
};

class SseFrameWriter final : public FrameWriter {
 public:
  explicit SseFrameWriter(http::Exchange& exchange) : exchange_(exchange) {}

  void add_text(std::string_view type, std::string object, std::optional<uint64_t> id) override;
  void add_data(std::string_view type, std::string head, std::string_view bytes,
                uint64_t id) override;
  void add_keep_alive() override;

 private:
  Task<> write_pending() override;

  http::Exchange& exchange_;
  std::string pending_;
};

}  // namespace space::api::native
