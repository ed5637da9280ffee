#pragma once

#include <functional>
#include <optional>

#include "base/async.hpp"
#include "http/server.hpp"

namespace space::http {

// A source of a body of any size. Each call returns the next piece, which is valid until the
// following call. An empty piece marks the end.
using Pieces = std::function<Task<std::string_view>()>;

// Returns the request's body, decompressed if its Content-Encoding is gzip. Throws for any other
// compression.
Pieces decoded_body(Exchange& exchange);

// Reads multipart/form-data, one part after another.
class Multipart {
 public:
  struct Part {
    std::string name;
    std::string filename;
  };

  // Throws if `content_type` has no boundary.
  Multipart(Pieces source, std::string_view content_type);

  // Skips the rest of the current part and returns the next one, or nullopt after the last.
  Task<std::optional<Part>> next();
  // Returns the next piece of the current part, or an empty view at the end of the part.
  Task<std::string_view> read();

 private:
  Task<> fill();

  Pieces source_;
  std::string delimiter_;
  // Starts with CRLF, so that the first delimiter looks like the later ones.
  std::string buffer_ = "\r\n";
  size_t used_ = 0;
  bool is_in_part_ = true;  // The preamble before the first delimiter counts as a part.
};

// Returns a parameter of a header value, such as `name` in `form-data; name="file"`.
std::optional<std::string> parameter_of(std::string_view header, std::string_view name);

}  // namespace space::http
