// Where container images come from: a registry or an archive. Every call blocks, and nothing that
// a source says is trusted.
#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "base/json.hpp"

namespace space::oci {

// Receives a stream in pieces. A piece is valid only during the call.
using Sink = std::function<void(std::string_view)>;

struct Blob {
  // The blob's digest, as "sha256:HEX". Only a docker-archive has paths instead.
  std::string name;
  int64_t size = 0;

  bool has_digest() const { return name.starts_with("sha256:"); }
};

struct Layer {
  Blob blob;
  std::string diff_id;  // The digest of the layer once it is decompressed.
};

struct Image {
  json::value config;
  std::vector<Layer> layers;  // There is at least one. The lowest comes first.
};

class ImageSource {
 public:
  virtual ~ImageSource() = default;

  // Finds the image for linux/amd64. Call this first.
  virtual Image find_image(const std::stop_token& stop) = 0;
  // Passes on a blob's bytes unchecked. Several threads may call this at once.
  virtual void fetch(const Blob& blob, const Sink& sink, const std::stop_token& stop) = 0;
};

inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Cancelled{"the import was cancelled"};
}

// Returns the error for bytes that are not what they should be. Fetching them again may help.
template <class... Parts>
Error corrupt(const Parts&... problem) {
  return Error(Code::failed_precondition, problem...).with("reason", "corrupt");
}

// Returns the error for a stream that passes a limit which the caller has set, and can name.
inline Error too_long() {
  return Error(Code::too_large, "a stream is too long").with("reason", "too_long");
}

}  // namespace space::oci
