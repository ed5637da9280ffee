#pragma once

#include "base/crypto.hpp"
#include "gateway/recording/recorder.hpp"
#include "gateway/relay/exchange.hpp"

namespace space::gateway {

// Returns a hash that gives a request's key, once its body has been added. It covers the method,
// the URL, and the headers that choose among a URL's answers. Others, such as a session's id,
// differ from run to run.
Sha256 begin_request_key(const http::Request& request, const std::string& url);

// Records one exchange as it passes in both directions. Of the request, only its method, its URL
// and its key are kept.
class Tape final : public RequestBody, public Responder {
 public:
  Tape(Recorder& recorder, const http::Request& request, const std::string& url, RequestBody& body,
       Responder& guest)
      : recorder_(recorder),
        key_(begin_request_key(request, url)),
        head_{.method = request.method, .url = url},
        body_(body),
        guest_(guest) {}

  bool at_end() const override { return body_.at_end(); }
  Task<std::string_view> read_some() override;
  Task<> until_half_closed() override;

  void start(ResponseHead head) override;
  Task<> write(std::string_view piece) override;
  Task<> finish(std::string_view last_piece, const http::Headers& trailers) override;

 private:
  uint64_t record(std::string_view piece);

  Recorder& recorder_;
  Sha256 key_;
  HeadFrame head_;
  std::optional<uint64_t> exchange_;
  int64_t body_bytes_ = 0;
  bool is_undelimited_ = false;
  bool has_guest_hung_up_ = false;
  RequestBody& body_;
  Responder& guest_;
};

}  // namespace space::gateway
