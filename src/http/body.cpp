#include "http/body.hpp"

#include <zlib.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/files.hpp"

namespace space::http {

namespace {

// Decompresses a gzip request body piece by piece.
class Inflater {
 public:
  explicit Inflater(Exchange& exchange) : exchange_(exchange) {
    if (inflateInit2(&stream_, 16 + MAX_WBITS) != Z_OK)
      throw Error(Code::internal, "cannot start zlib");
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  Task<std::string_view> read() {
    for (;;) {
      if (stream_.avail_in == 0 && (at_member_end_ || stream_.avail_out > 0)) {
        const std::string_view piece = co_await exchange_.read_some();
        if (piece.empty() && at_member_end_) co_return piece;
        if (piece.empty()) throw Error(Code::invalid_argument, "the gzip body is cut short");
        stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(piece.data()));
        stream_.avail_in = static_cast<uInt>(piece.size());
      }
      if (at_member_end_) inflateReset(&stream_);  // A gzip stream may have several members.
      stream_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
      stream_.avail_out = static_cast<uInt>(buffer_.size());
      const int status = inflate(&stream_, Z_NO_FLUSH);
      at_member_end_ = status == Z_STREAM_END;
      if (!at_member_end_ && status != Z_OK && status != Z_BUF_ERROR)
        throw Error(Code::invalid_argument, "the body is not valid gzip");
      if (stream_.avail_out < buffer_.size())
        co_return std::string_view{buffer_}.substr(0, buffer_.size() - stream_.avail_out);
    }
  }

 private:
  Exchange& exchange_;
  z_stream stream_{};
  std::string buffer_ = std::string(256 * kKiB, '\0');
  bool at_member_end_ = true;
};

}  // namespace

Pieces decoded_body(Exchange& exchange) {
  const std::string encoding = to_lower(exchange.header("content-encoding").value_or("identity"));
  if (encoding == "gzip")
    return [inflater = std::make_shared<Inflater>(exchange)] { return inflater->read(); };
  if (encoding != "identity")
    throw Error(Code::invalid_argument, "the content encoding ", quote(encoding),
                " is not supported: use gzip, or none");
  return [&exchange] { return exchange.read_some(); };
}

std::optional<std::string> parameter_of(std::string_view header, std::string_view name) {
  for (size_t at = header.find(';'); at < header.size(); at = header.find(';', at)) {
    const size_t equals = header.find('=', ++at);
    if (equals == std::string::npos) break;
    const bool is_wanted = to_lower(trim(header.substr(at, equals - at))) == name;
    const bool is_quoted = header.substr(equals + 1).starts_with('"');
    std::string value;
    for (at = equals + (is_quoted ? 2 : 1);
         at < header.size() && header[at] != (is_quoted ? '"' : ';'); ++at) {
      if (header.substr(at).starts_with("\\\\") || header.substr(at).starts_with("\\\"")) ++at;
      value += header[at];
    }
    if (is_wanted) return is_quoted ? value : std::string{trim(value)};
  }
  return std::nullopt;
}

Multipart::Multipart(Pieces source, std::string_view content_type)
    : source_(std::move(source)),
      delimiter_("\r\n--" + parameter_of(content_type, "boundary").value_or("")) {
  if (delimiter_.size() == 4 || delimiter_.size() > 204)
    throw Error(Code::invalid_argument, "the multipart type has no usable boundary");
}

Task<> Multipart::fill() {
  const std::string_view piece = co_await source_();
  if (piece.empty()) throw Error(Code::invalid_argument, "the multipart body is cut short");
  buffer_.erase(0, std::exchange(used_, 0)).append(piece);
}

Task<std::string_view> Multipart::read() {
  while (is_in_part_) {
    const std::string_view rest = std::string_view{buffer_}.substr(used_);
    const void* found = ::memmem(rest.data(), rest.size(), delimiter_.data(), delimiter_.size());
    // If no delimiter was found, hold back the last few bytes, which may be the start of one.
    const size_t count = found != nullptr
                             ? static_cast<const char*>(found) - rest.data()
                             : rest.size() - std::min(rest.size(), delimiter_.size() - 1);
    is_in_part_ = found == nullptr;
    used_ += count + (is_in_part_ ? 0 : delimiter_.size());
    if (count > 0 || !is_in_part_) co_return rest.substr(0, count);
    co_await fill();
  }
  co_return std::string_view{};
}

Task<std::optional<Multipart::Part>> Multipart::next() {
  constexpr size_t kMaxHeadBytes = 16 * kKiB;
  while (is_in_part_) co_await read();
  for (;;) {
    const std::string_view rest = std::string_view{buffer_}.substr(used_, kMaxHeadBytes);
    if (rest.starts_with("--")) co_return std::nullopt;
    const size_t end = rest.find("\r\n\r\n");
    if (end == std::string::npos && rest.size() == kMaxHeadBytes)
      throw Error(Code::too_large, "the headers of a part are larger than ", kMaxHeadBytes,
                  " bytes");
    if (end == std::string::npos) {
      co_await fill();
      continue;
    }
    Part part;
    for (const std::string_view line : split(rest.substr(0, end), '\n')) {
      if (to_lower(line).starts_with("content-disposition:"))
        part = {parameter_of(line, "name").value_or(""),
                parameter_of(line, "filename").value_or("")};
    }
    used_ += end + 4;
    is_in_part_ = true;
    co_return part;
  }
}

}  // namespace space::http
