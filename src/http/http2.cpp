#include "http/http2.hpp"

#include <nghttp2/nghttp2.h>

#include <bit>

#include "base/defer.hpp"
#include "base/files.hpp"

namespace space::http {
namespace {

constexpr int64_t kMaxPatience = 1000;
constexpr uint32_t kMaxStreams = 128;
constexpr size_t kMaxQueuedFrames = 2000;
constexpr size_t kMaxHeadBytes = 96 * kKiB;

// A window is what the peer may send beyond what a reader has taken, so we may have to buffer it.
// Each stream has the protocol's 64 KiB. These limit the extra that streams may have on top, which
// for a client must cover the round trip to a distant server.
struct ExtraWindows {
  int64_t each;
  int64_t total;
};
constexpr ExtraWindows kServerWindows{256 * kKiB, 4 * kMiB};
constexpr ExtraWindows kClientWindows{2 * kMiB, 16 * kMiB};

std::vector<nghttp2_nv> fields_of(const Headers& headers) {
  const auto bytes = [](const std::string& text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));  // nghttp2 copies them.
  };
  std::vector<nghttp2_nv> fields;
  for (const auto& [name, value] : headers)
    fields.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  return fields;
}

template <class Result>
Result checked(Result result) {
  if (result >= 0) return result;
  throw Error(Code::invalid_argument,
              "HTTP/2 failed: ", nghttp2_strerror(static_cast<int>(result)));
}

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

// What nghttp2 calls. The last argument of each is the connection.
struct Http2Connection::Callbacks {
  static Http2Connection& of(void* connection) {
    return *static_cast<Http2Connection*>(connection);
  }

  static int begin_frame(nghttp2_session* /*session*/, const nghttp2_frame_hd* frame, void* data) {
    Http2Connection& self = of(data);
    // Each frame that we send with work in it may rightly cause a few that have none.
    if (frame->type == NGHTTP2_DATA && frame->length > 0) {
      self.patience_ = std::min(self.patience_ + 2, kMaxPatience);
    } else if (--self.patience_ < 0) {
      self.violation_ = "a flood of frames";
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    return 0;
  }

  static int begin_headers(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    Http2Connection& self = of(data);
    if (self.accept_ && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
      self.arriving_ = std::make_unique<Http2Stream>(self, frame->hd.stream_id);
    return 0;
  }

  static int header(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name,
                    size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                    void* data) {
    constexpr size_t kCostOfAField = 32;  // As the protocol counts it.
    Http2Stream* stream = of(data).find(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    stream->arriving_bytes_ += name_size + value_size + kCostOfAField;
    if (stream->arriving_bytes_ > kMaxHeadBytes) {
      of(data).violation_ = cat("headers of more than ", kMaxHeadBytes, " bytes");
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    stream->arriving_.add({name, name + name_size}, {value, value + value_size});
    return 0;
  }

  static int data_received(nghttp2_session* session, uint8_t /*flags*/, int32_t id,
                           const uint8_t* bytes, size_t size, void* data) {
    Http2Stream* stream = of(data).find(id);
    if (stream == nullptr) return nghttp2_session_consume(session, id, size);
    stream->received_.append(reinterpret_cast<const char*>(bytes), size);
    stream->changed_.notify_all();
    return 0;
  }

  static int frame_received(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    Http2Connection& self = of(data);
    // The protocol makes the settings the first frame.
    if (!std::exchange(self.has_settings_, true)) self.settled_.notify_all();
    Http2Stream* stream = self.find(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    if (frame->hd.type == NGHTTP2_HEADERS) {
      Headers headers = std::exchange(stream->arriving_, {});
      stream->arriving_bytes_ = 0;
      if (stream->head_) {
        stream->trailers_ = std::move(headers);
      } else if (!headers.get(":status").value_or("").starts_with('1')) {
        stream->head_ = std::move(headers);
      }
    }
    stream->has_peer_ended_ |= ends_stream(*frame);
    stream->changed_.notify_all();
    if (stream == self.arriving_.get() && stream->head_) self.accept_(std::move(self.arriving_));
    return 0;
  }

  static int frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    Http2Connection& self = of(data);
    if (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA)
      self.patience_ = std::min(self.patience_ + 8, kMaxPatience);
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR)
      self.violation_ = nghttp2_http2_strerror(frame->goaway.error_code);
    Http2Stream* stream = self.find(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    // A lone request need not earn its window, which saves a large response some round trips.
    if (frame->hd.type == NGHTTP2_HEADERS && !self.accept_ && self.streams_.size() == 1)
      stream->widen_window(kClientWindows.each);
    if (ends_stream(*frame)) {
      stream->has_ended_ = true;
      stream->changed_.notify_all();
    }
    return 0;
  }

  static int stream_closed(nghttp2_session* /*session*/, int32_t id, uint32_t code, void* data) {
    if (Http2Stream* stream = of(data).find(id)) {
      stream->closed_ = cat("the stream was reset with ", nghttp2_http2_strerror(code));
      stream->changed_.notify_all();
    }
    return 0;
  }

  static ssize_t provide_data(nghttp2_session* session, int32_t id, uint8_t* buffer, size_t room,
                              uint32_t* flags, nghttp2_data_source* /*source*/, void* data) {
    Http2Stream* stream = of(data).find(id);
    if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;  // Its reset is on the way.
    const size_t count = stream->unsent_.copy(reinterpret_cast<char*>(buffer), room);
    stream->unsent_.remove_prefix(count);
    if (!stream->unsent_.empty()) return static_cast<ssize_t>(count);
    if (!stream->own_trailers_) {
      stream->changed_.notify_all();
      return count == 0 ? ssize_t{NGHTTP2_ERR_DEFERRED} : static_cast<ssize_t>(count);
    }
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (const auto fields = fields_of(*stream->own_trailers_); !fields.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      nghttp2_submit_trailer(session, id, fields.data(), fields.size());
    }
    return static_cast<ssize_t>(count);
  }

  static constexpr nghttp2_data_provider kBody{{}, provide_data};

  static nghttp2_session* new_session(Http2Connection& connection) {
    nghttp2_session_callbacks* table = nullptr;
    checked(nghttp2_session_callbacks_new(&table));
    const Defer free_table{[&] { nghttp2_session_callbacks_del(table); }};
    nghttp2_session_callbacks_set_on_begin_frame_callback(table, begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(table, begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(table, header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, data_received);
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, frame_received);
    nghttp2_session_callbacks_set_on_frame_send_callback(table, frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(table, stream_closed);
    nghttp2_option* options = nullptr;
    checked(nghttp2_option_new(&options));
    const Defer free_options{[&] { nghttp2_option_del(options); }};
    // The peer may send more only when a reader has taken what it sent before.
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    // Real sites send values with space around them, and their clients accept that.
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 2 * kMaxHeadBytes);
    nghttp2_session* session = nullptr;
    const auto create =
        connection.accept_ ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
    checked(create(&session, table, &connection, options));
    return session;
  }
};

Http2Connection::Http2Connection(Stream& stream, Accept accept)
    : stream_(stream),
      accept_(std::move(accept)),
      session_(Callbacks::new_session(*this), nghttp2_session_del),
      patience_(kMaxPatience) {
  const nghttp2_settings_entry setting =
      accept_ ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams}
              : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
  checked(nghttp2_submit_settings(session_.get(), 0, &setting, 1));
  // The streams' windows are the only bound. Streams that nobody reads would fill a shared one, and
  // so hold up the others.
  checked(nghttp2_session_set_local_window_size(session_.get(), 0, 0, NGHTTP2_MAX_WINDOW_SIZE));
}

Http2Connection::~Http2Connection() { end("the connection was closed"); }

void Http2Connection::end(const std::string& why) {
  has_ended_ = true;
  settled_.notify_all();
  for (const auto& [id, stream] : std::exchange(streams_, {})) {
    stream->connection_ = nullptr;
    if (!stream->closed_) stream->closed_ = why;
    stream->changed_.notify_all();
  }
}

Http2Stream* Http2Connection::find(int32_t id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second;
}

void Http2Connection::flush() {
  if (!std::exchange(has_output_, true)) output_ready_.notify_all();
}

Task<> Http2Connection::run() {
  const Defer ending{[this] { end("the connection was closed"); }};
  try {
    co_await race(receive(), send());
  } catch (const Error& error) {
    end(error.what());
    if (!violation_) throw;
  }
  if (violation_) throw Error(Code::invalid_argument, "malformed HTTP/2: ", *violation_);
}

Task<> Http2Connection::receive() {
  constexpr Duration kIdleTimeout = 10min;
  constexpr Duration kSilenceTimeout = 1h;  // This is long because of long polling.
  stream_.set_read_timeout(kIdleTimeout);
  ReadBuffer buffer;
  for (Time heard_at = now();;) {
    try {
      if (!co_await buffer.fill(stream_)) co_return;
    } catch (const Error& error) {
      if (error.code() != Code::deadline) throw;
      if (streams_.empty()) co_return;
      if (now() - heard_at >= kSilenceTimeout) throw;
      continue;
    }
    const Time time = now();
    patience_ = std::min(patience_ + (time - std::exchange(heard_at, time)) / 10ms, kMaxPatience);
    const std::string_view bytes = buffer.data();
    buffer.consume(bytes.size());
    checked(nghttp2_session_mem_recv(session_.get(), reinterpret_cast<const uint8_t*>(bytes.data()),
                                     bytes.size()));
    // A peer that does not read could otherwise make us queue answers without end.
    if (nghttp2_session_get_outbound_queue_size(session_.get()) > kMaxQueuedFrames)
      throw Error(Code::invalid_argument, "malformed HTTP/2: a flood of frames");
    flush();
  }
}

Task<> Http2Connection::send() {
  constexpr size_t kBatchBytes = 256 * kKiB;
  nghttp2_session* session = session_.get();
  for (std::string batch;
       nghttp2_session_want_read(session) + nghttp2_session_want_write(session) > 0;) {
    while (!has_output_) co_await output_ready_.wait();
    const uint8_t* bytes = nullptr;
    for (ssize_t size = 1; size > 0 && batch.size() < kBatchBytes;) {
      size = checked(nghttp2_session_mem_send(session, &bytes));
      if (size > 0) batch.append(reinterpret_cast<const char*>(bytes), size);
    }
    has_output_ = batch.size() >= kBatchBytes;
    if (!batch.empty()) co_await stream_.write(batch);
    batch.clear();
  }
}

bool Http2Connection::takes_requests() const {
  return !has_ended_ && nghttp2_session_check_request_allowed(session_.get()) != 0;
}

Task<> Http2Connection::until_settled() {
  return settled_.until([this] { return has_settings_ || has_ended_; });
}

// An overloaded server may take no streams at all, and more connections would not help with that.
bool Http2Connection::is_full() const {
  const uint32_t limit =
      nghttp2_session_get_remote_settings(session_.get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  return limit > 0 && streams_.size() >= limit;
}

std::unique_ptr<Http2Stream> Http2Connection::request(const Headers& headers, bool has_body) {
  const auto fields = fields_of(headers);
  const int32_t id =
      checked(nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(),
                                     has_body ? &Callbacks::kBody : nullptr, nullptr));
  flush();
  return std::make_unique<Http2Stream>(*this, id);
}

Http2Stream::Http2Stream(Http2Connection& connection, int32_t id)
    : connection_(&connection), id_(id) {
  connection.streams_[id] = this;
}

Http2Stream::~Http2Stream() {
  if (connection_ == nullptr) return;
  nghttp2_session* session = connection_->session_.get();
  connection_->streams_.erase(id_);
  connection_->extra_windows_ -= extra_window_;
  nghttp2_session_consume(session, id_, received_.size());
  // A server that has answered in full only tells the client that it may stop sending.
  const uint32_t as_server = has_ended_ ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR;
  if (!closed_)
    nghttp2_submit_rst_stream(session, 0, id_,
                              connection_->accept_ ? as_server : uint32_t{NGHTTP2_CANCEL});
  if (!closed_ || !received_.empty()) connection_->flush();
}

// A window cannot be taken back from a stream that falls silent. So each gets at most a quarter of
// what the others have left. Rounding to a power of two keeps the updates few.
void Http2Stream::widen_window(int64_t wanted) {
  const ExtraWindows limits = connection_->accept_ ? kServerWindows : kClientWindows;
  const int64_t left = limits.total - (connection_->extra_windows_ - extra_window_);
  const auto extra =
      static_cast<int32_t>(std::bit_floor<uint64_t>(std::min({wanted, limits.each, left / 4})));
  if (has_peer_ended_ || extra <= extra_window_) return;
  connection_->extra_windows_ += extra - std::exchange(extra_window_, extra);
  nghttp2_session_set_local_window_size(connection_->session_.get(), 0, id_,
                                        NGHTTP2_INITIAL_WINDOW_SIZE + extra);
}

Task<> Http2Stream::until(std::function<bool()> holds) {
  while (!holds()) {
    if (closed_) throw Error(Code::unavailable, *closed_);
    co_await changed_.wait();
  }
}

Task<> Http2Stream::until_head() {
  return until([this] { return head_.has_value(); });
}

Task<std::string_view> Http2Stream::read_some() {
  co_await until([this] { return has_peer_ended_ || !received_.empty(); });
  being_read_.clear();
  being_read_.swap(received_);
  if (connection_ != nullptr) {
    // The window grows with what has been read, so streams that say little take little.
    read_bytes_ += std::ssize(being_read_);
    widen_window(4 * read_bytes_);
    nghttp2_session_consume(connection_->session_.get(), id_, being_read_.size());
    connection_->flush();
  }
  co_return being_read_;
}

void Http2Stream::respond(const Headers& headers, bool has_body) {
  if (closed_) throw Error(Code::unavailable, *closed_);
  const auto fields = fields_of(headers);
  checked(nghttp2_submit_response(connection_->session_.get(), id_, fields.data(), fields.size(),
                                  has_body ? &Http2Connection::Callbacks::kBody : nullptr));
  connection_->flush();
}

Task<> Http2Stream::send(std::string_view bytes, std::function<bool()> is_sent) {
  unsent_ = bytes;
  // If this is cancelled, the bytes may be freed, and the body must not pass as complete.
  const Defer forget{[this] {
    unsent_ = {};
    own_trailers_.reset();
  }};
  if (!closed_) {
    nghttp2_session_resume_data(connection_->session_.get(), id_);
    connection_->flush();
  }
  co_await until(std::move(is_sent));
}

Task<> Http2Stream::write(std::string_view bytes) {
  return send(bytes, [this] { return unsent_.empty(); });
}

Task<> Http2Stream::finish(std::string_view last_bytes, Headers trailers) {
  own_trailers_ = std::move(trailers);
  co_await send(last_bytes, [this] { return has_ended_; });
}

Task<> Http2Stream::until_ended() {
  return until([this] { return has_ended_; });
}

}  // namespace space::http
