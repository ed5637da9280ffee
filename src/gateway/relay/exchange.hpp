// The two halves of one HTTP exchange, whichever version of HTTP the guest and the site speak.
#pragma once

#include "http/message.hpp"

namespace space::gateway {

class RequestBody {
 public:
  virtual ~RequestBody() = default;

  virtual bool at_end() const = 0;
  // Returns the next piece, valid until the next call. It may be empty only at the end.
  virtual Task<std::string_view> read_some() = 0;
  // Call this after the end. It returns if the guest then closes its sending side.
  virtual Task<> until_half_closed() = 0;
};

struct ResponseHead {
  int status = 200;
  http::Headers headers;  // None is hop-by-hop.
  // Only the end of the connection ends the body, so nobody can tell whether it was cut off.
  bool is_undelimited = false;
};

// Where a response goes. A responder may pass it on to another, and so responders form a chain. A
// response that does not reach `finish` is cut off.
class Responder {
 public:
  virtual ~Responder() = default;

  // The head is sent with the next call. Until then, another `start` replaces it.
  virtual void start(ResponseHead head) = 0;
  virtual Task<> write(std::string_view piece) = 0;  // An empty piece sends only the head.
  virtual Task<> finish(std::string_view last_piece, const http::Headers& trailers) = 0;
};

// The last responder of a chain, which writes to the guest.
class GuestResponder : public Responder {
 public:
  bool has_sent_head() const { return has_sent_head_; }

 protected:
  bool has_sent_head_ = false;
};

}  // namespace space::gateway
