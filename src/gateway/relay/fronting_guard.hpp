#pragma once

#include "base/error.hpp"

namespace space::gateway {

// Watches a decrypted connection that is not HTTP, to make sure that it does not become HTTP. A web
// server skips some junk before a request, and a request could name any of its sites. But a web
// server's first words are "HTTP/", and a request has that word too. The exception is HTTP/0.9,
// which names a site only as in "GET https://site/". Both methods throw Code::forbidden when they
// see any of these.
class FrontingGuard {
 public:
  void check_outgoing(std::string_view bytes) {
    // An HTTP/2 server may speak first, but its client must begin with a preface of this length.
    constexpr size_t kPrefaceBytes = 24;
    if (has_server_spoken_ && sent_bytes_ >= kPrefaceBytes) return;
    sent_bytes_ += bytes.size();
    for (const char next : to_lower(bytes)) {
      if (recent_.size() == kWord.size()) recent_.erase(0, 1);
      recent_ += next;
      line_has_get_ = next != '\n' &&
                      (line_has_get_ || recent_.ends_with("get ") || recent_.ends_with("get\t"));
      if (recent_ == kWord || (line_has_get_ && recent_.ends_with("://"))) throw refusal();
    }
  }

  void check_incoming(std::string_view bytes) {
    if (!std::exchange(has_server_spoken_, true) &&
        kWord.starts_with(to_lower(bytes.substr(0, kWord.size()))))
      throw refusal();
  }

 private:
  static constexpr std::string_view kWord = "http/";
  static Error refusal() {
    return Error(Code::forbidden, "HTTP behind another protocol, so its Host cannot be checked");
  }

  std::string recent_;
  size_t sent_bytes_ = 0;
  bool line_has_get_ = false;
  bool has_server_spoken_ = false;
};

}  // namespace space::gateway
