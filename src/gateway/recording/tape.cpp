#include "gateway/recording/tape.hpp"

namespace space::gateway {

Sha256 begin_request_key(const http::Request& request, const std::string& url) {
  std::string text = cat(request.method, ' ', url, '\n');
  for (const char* name : {"accept", "accept-encoding", "git-protocol", "if-modified-since",
                           "if-none-match", "if-range", "range", "upgrade"})
    text += cat(request.headers.get(name).value_or(""), '\n');
  Sha256 key;
  key.add(text);
  return key;
}

Task<std::string_view> Tape::read_some() {
  const std::string_view piece = co_await body_.read_some();
  key_.add(piece);
  co_return piece;
}

Task<> Tape::until_half_closed() {
  co_await body_.until_half_closed();
  has_guest_hung_up_ = true;
}

void Tape::start(ResponseHead head) {
  is_undelimited_ = head.is_undelimited;
  head_.time_us = now().time_since_epoch().count();
  head_.status = head.status;
  head_.headers = to_stored(head.headers);
  guest_.start(std::move(head));
}

uint64_t Tape::record(std::string_view piece) {
  if (!exchange_) exchange_ = recorder_.begin(head_);
  recorder_.add(*exchange_, piece);
  body_bytes_ += std::ssize(piece);
  return *exchange_;
}

Task<> Tape::write(std::string_view piece) {
  record(piece);
  co_await guest_.write(piece);
}

// The end is recorded first, because the guest may hang up the moment that it has the last byte.
Task<> Tape::finish(std::string_view last_piece, const http::Headers& trailers) {
  // A site stops when it hears that the guest has gone, and without a length that looks like the
  // end.
  const bool may_be_cut_off = is_undelimited_ && has_guest_hung_up_;
  // What follows a WebSocket's handshake is not recorded, so neither is that.
  if (head_.status != 101 && !may_be_cut_off) {
    const uint64_t exchange = record(last_piece);
    recorder_.end(exchange, {key_.hex(), body_bytes_, to_stored(trailers)});
  }
  co_await guest_.finish(last_piece, trailers);
}

}  // namespace space::gateway
