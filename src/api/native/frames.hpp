#pragma once

#include "http/server.hpp"

namespace space::api::native {

// Buffers a session's JSON frames and writes them to the client, as server-sent events or as
// WebSocket messages.
class FrameWriter {
 public:
  virtual ~FrameWriter() = default;

  // Queues a frame. `object` is a serialised JSON object that already contains the "type" field.
  virtual void add_text(std::string_view type, std::string object, std::optional<uint64_t> id) = 0;
  // Queues a frame with binary data. `head` is the start of a JSON object, with its "type" field
  // and a trailing comma. It is completed with a last field "data_base64" that holds `bytes`.
  virtual void add_data(std::string_view type, std::string head, std::string_view bytes,
                        uint64_t id) {
    append_data(head, bytes);
    add_text(type, std::move(head), id);
  }
  virtual void add_keep_alive() = 0;
  // Writes the queued frames. Several tasks may flush concurrently, and frames still go out in the
  // order in which they were added.
  Task<> flush();
  // Like `flush`, for the last frames of a stream.
  virtual Task<> finish() { return flush(); }
  // Waits for the write in progress, and blocks further writes until `resume`. A task that flushes
  // can then be cancelled without leaving half a frame on the wire.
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

// Writes frames as server-sent events.
class SseFrameWriter final : public FrameWriter {
 public:
  explicit SseFrameWriter(http::Exchange& exchange) : exchange_(exchange) {}

  void add_text(std::string_view type, std::string object, std::optional<uint64_t> id) override;
  void add_data(std::string_view type, std::string head, std::string_view bytes,
                uint64_t id) override;
  void add_keep_alive() override;
  Task<> finish() override;

 private:
  Task<> write_pending() override;

  http::Exchange& exchange_;
  std::string pending_;
};

}  // namespace space::api::native
