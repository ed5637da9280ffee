#pragma once

#include <functional>
#include <optional>

#include "base/async.hpp"
#include "http/server.hpp"

namespace space::http {

// Bodies of any size, in pieces. Each is valid until the next call, and an empty one is the end.
using Pieces = std::function<Task<std::string_view>()>;

// The request's, without its gzip encoding if it has that.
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

  // Skips what is left of the present part. Empty after the last.
  Task<std::optional<Part>> next();
  Task<std::string_view> read();

 private:
  Task<> fill();

  Pieces source_;
  std::string delimiter_;
  std::string buffer_ = "\r\n";  // So that the first delimiter is like the others.
  size_t used_ = 0;
  bool is_in_part_ = true;  // What comes before the first counts as one.
};

// Of a header such as `form-data; name="file"`.
std::optional<std::string> parameter_of(std::string_view header, std::string_view name);

}  // namespace space::http
