#pragma once

#include "base/socket.hpp"
#include "http/reader.hpp"

namespace space::http {

// How long a client may take nothing that we send: 30 s, unless it asks with `Prefer: patient`.
constexpr Duration kPatientLimit = 24h;
inline Duration stall_limit_for(const Request& request) {
  return request.headers.lists("prefer", "patient") ? kPatientLimit : 30s;
}

// One request and its answer: either `respond`, or `begin_stream` and any number of `write`s.
class Exchange {
 public:
  Exchange(Stream& stream, Reader& reader) : stream_(stream), reader_(reader) {}

  Request request;
  Target target;
  std::map<std::string, std::string, std::less<>> parameters;  // Filled by the Router.
  Headers always;  // Added to whatever response goes out, errors included.

  // For whoever observes it.
  struct Answer {
    int status = 0;
    Time at;
  };
  Time at;
  std::string_view route;  // The pattern that it matched.
  std::string subject;     // What it is about, once a handler knows.
  std::string span;        // Its traceparent, if it is traced.
  const std::optional<Answer>& answer() const { return answer_; }

  const std::string& parameter(std::string_view name) const {
    return parameters.find(name)->second;
  }
  std::optional<std::string_view> query(std::string_view name) const;
  std::optional<std::string_view> bearer_token() const;
  std::optional<std::string_view> header(std::string_view name) const {
    return request.headers.get(name);
  }

  // Throws Code::too_large past `limit`.
  Task<std::string> read_body(size_t limit);

  // The next piece of a body of any size, valid until the next call. Empty at its end.
  Task<std::string_view> read_some(Duration idle_timeout = 120s);
  bool has_body() const { return !reader_.at_end(); }  // That is still to be read.

  Task<> respond(Response response);
  // The body is chunked, unless `head` gives its length.
  Task<> begin_stream(Response head);
  // For another protocol. The caller writes the head, and the connection ends with the handler.
  Stream& take_over();
  bool is_secure() const { return stream_.has_layer(); }
  std::string peer_name() const { return stream_.peer_name(); }
  std::string peer_ip() const { return Address::of_peer(stream_.fd()).ip(); }
  // Whether the client is on this host, so that the connection has crossed no network.
  bool is_local() const;
  Task<> write(std::string_view data);
  // Runs `work` until it ends or the client goes away.
  Task<> while_connected(Task<> work);

  bool has_answered() const { return phase_ != Phase::reading; }
  // Ends the response, and tells whether the connection can serve another request.
  Task<bool> finish();

 private:
  enum class Phase : uint8_t { reading, streaming, answered };

  Task<> send_100_continue();
  std::string serialize_head(const Response& response, std::string_view framing);

  Stream& stream_;
  Reader& reader_;
  Phase phase_ = Phase::reading;
  std::optional<Answer> answer_;
  bool keep_alive_ = false;
  bool chunked_ = false;
  bool writing_ = false;  // Stays set if a write is cancelled, after which nothing can follow it.
  bool continue_handled_ = false;
};

using Handler = std::function<Task<>(Exchange&)>;

struct Service {
  Handler handle;
  // The answer to a request that could not be read, or whose handler threw before answering.
  std::function<Response(Exchange&, const Error&)> render_error;
  // Puts TLS on a connection that begins with a handshake.
  std::function<Task<>(Stream&)> secure;
  // Is shown each request once it is over, with what its handler threw.
  std::function<void(const Exchange&, const std::optional<Error>&)> observe;
};

// Serves HTTP/1.1 until cancelled.
Task<> serve(Listener& listener, Service service);

}  // namespace space::http
