#include "http/reader.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

namespace space::http {

namespace beast = boost::beast::http;
using boost::system::error_code;

namespace {

constexpr uint32_t kMaxHeaderBytes = 96 * 1024;
constexpr int kMaxHeaders = 256;

}  // namespace

// The parsing state of one message. ParserFor implements it for requests and for responses.
class Reader::Parser {
 public:
  virtual ~Parser() = default;
  virtual size_t feed(std::string_view bytes, error_code& error) = 0;
  virtual void feed_end(error_code& error) = 0;

  bool started = false;
  bool head_done = false;
  bool done = false;
  bool keep_alive = false;
  int version = 0;
  int status = 0;
  std::optional<uint64_t> length;
  Request head;
  Headers trailers;
  std::string_view piece;  // The latest piece of the body. It points into the bytes last fed.
};

template <bool kIsRequest>
class Reader::ParserFor final : public Parser, private beast::basic_parser<kIsRequest> {
 public:
  explicit ParserFor(bool has_no_body = false) {
    this->skip(has_no_body);
    this->header_limit(kMaxHeaderBytes);
    this->body_limit(std::numeric_limits<uint64_t>::max());  // Callers enforce their own limits.
  }

  size_t feed(std::string_view bytes, error_code& error) override {
    started = true;
    const size_t used = this->put(boost::asio::const_buffer{bytes.data(), bytes.size()}, error);
    if (!head_done && this->is_header_done()) {
      head_done = true;
      Parser::keep_alive = beast::basic_parser<kIsRequest>::keep_alive();
    }
    return used;
  }

  void feed_end(error_code& error) override { this->put_eof(error); }

 private:
  using Text = boost::beast::string_view;

  void on_request_impl(beast::verb, Text method, Text target, int number, error_code&) override {
    head.method = method;
    head.target = target;
    version = number;
  }
  void on_response_impl(int code, Text, int number, error_code&) override {
    status = code;
    version = number;
  }
  void on_field_impl(beast::field, Text name, Text value, error_code& error) override {
    if (++fields_ > kMaxHeaders) error = beast::error::header_limit;
    (head_done ? trailers : head.headers).add(to_lower(name), std::string{value});
  }
  void on_header_impl(error_code&) override {
    if (const auto declared = this->content_length()) length = *declared;
  }
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  size_t on_body_impl(Text body, error_code&) override { return (piece = body).size(); }
  void on_chunk_header_impl(uint64_t, Text, error_code&) override {}
  size_t on_chunk_body_impl(uint64_t, Text body, error_code&) override {
    return (piece = body).size();
  }
  void on_finish_impl(error_code&) override { done = true; }

  int fields_ = 0;
};

Reader::Reader(Stream& stream) : stream_(stream) {}
Reader::~Reader() = default;

// Parses one element: the head, a chunk header or a piece of the body. Returns false if the stream
// ended before the message began.
Task<bool> Reader::advance() {
  for (;;) {
    error_code error = beast::error::need_more;
    if (!buffer_.data().empty()) buffer_.consume(parser_->feed(buffer_.data(), error = {}));
    // The second condition catches an endless chunk header or trailer, which Beast does not limit.
    if (error == beast::error::header_limit ||
        (error == beast::error::need_more && buffer_.data().size() > kMaxHeaderBytes)) {
      throw Error(Code::too_large, "the HTTP headers are larger than ", kMaxHeaderBytes,
                  " bytes, or more than ", kMaxHeaders);
    }
    if (error == beast::error::need_more) {
      if (co_await buffer_.fill(stream_)) continue;
      if (!parser_->started) co_return false;
      parser_->feed_end(error = {});
      if (error) throw Error(Code::unavailable, "the connection closed in the middle of a message");
    }
    if (error) throw Error(Code::invalid_argument, "malformed HTTP: ", error.message());
    co_return true;
  }
}

Task<std::optional<Request>> Reader::read_request() {
  parser_ = std::make_unique<ParserFor<true>>();
  while (!parser_->head_done) {
    if (!co_await advance()) co_return std::nullopt;
  }
  co_return std::move(parser_->head);
}

Task<Response> Reader::read_response(bool to_head_request) {
  parser_ = std::make_unique<ParserFor<false>>(to_head_request);
  while (!parser_->head_done) {
    if (!co_await advance()) throw Error(Code::unavailable, "the connection closed with no answer");
  }
  co_return Response{parser_->status, std::move(parser_->head.headers)};
}

Task<std::string_view> Reader::read_some() {
  while (parser_->piece.empty() && !parser_->done) co_await advance();
  co_return std::exchange(parser_->piece, {});
}

Task<std::string> Reader::read_body(size_t limit) {
  std::string body;
  while (parser_->length.value_or(body.size()) <= limit) {
    const std::string_view piece = co_await read_some();
    if (piece.empty()) co_return body;
    body += piece;
  }
  throw Error(Code::too_large, "the body is larger than ", limit, " bytes");
}

const Headers& Reader::trailers() const { return parser_->trailers; }
bool Reader::at_end() const { return parser_ && parser_->done; }
bool Reader::has_buffered() const { return !buffer_.data().empty(); }
bool Reader::keeps_alive() const { return parser_ && parser_->keep_alive; }
bool Reader::is_version_1_1() const { return parser_ && parser_->version >= 11; }
std::optional<uint64_t> Reader::declared_length() const { return parser_->length; }

std::string_view reason_phrase(int status) {
  return beast::obsolete_reason(static_cast<beast::status>(status));
}

}  // namespace space::http
