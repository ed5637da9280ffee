#pragma once

#include "base/socket.hpp"
#include "http/reader.hpp"

namespace space::http {

// The write timeout, which is how long a client may go without reading what we send. It is 30
// seconds, or kPatientTimeout if the request has the header `Prefer: patient`.
constexpr Duration kPatientTimeout = 24h;
inline Duration write_timeout_for(const Request& request) {
  return request.headers.lists("prefer", "patient") ? kPatientTimeout : 30s;
}

// When to send a response's head. Each write wakes the client, so a head that the body follows at
// once is better sent with it.
enum class Flush : uint8_t { now, with_body };

// One request and its response, as a handler sees them. The handler either calls `respond`, or
// calls `begin_stream` and then `write` any number of times.
class Exchange {
 public:
  Exchange(Stream& stream, Reader& reader) : stream_(stream), reader_(reader) {}

  Request request;
  Target target;
  std::map<std::string, std::string, std::less<>> parameters;  // Filled by the Router.
  Headers always;  // Headers for every response, including an error, except after `take_over`.

  // The following members are for `Service::observe`, which records metrics, traces and logs.
  struct Answer {
    int status = 0;
    Time at;
  };
  Time at;
  std::string_view route;  // The pattern of the route that matched.
  std::string subject;  // The resource that the request concerns, set from the route's {sandbox},
                        // or by the handler.
  std::string span;     // The request's traceparent, if it is traced.
  const std::optional<Answer>& answer() const { return answer_; }

  const std::string& parameter(std::string_view name) const {
    return parameters.find(name)->second;
  }
  std::optional<std::string_view> query(std::string_view name) const;
  std::optional<std::string_view> bearer_token() const;
  std::optional<std::string_view> header(std::string_view name) const {
    return request.headers.get(name);
  }

  // Reads the whole body. Throws Code::too_large if it is larger than `limit` bytes.
  Task<std::string> read_body(size_t limit);

  // Returns the next piece of the body, valid until the next call, or an empty view at the end.
  Task<std::string_view> read_some(Duration idle_timeout = 120s);
  std::optional<uint64_t> declared_length() const { return reader_.declared_length(); }
  bool has_body() const { return !reader_.at_end(); }  // Whether any of the body is unread.

  Task<> respond(Response response);
  // Starts a streamed response. The body is chunked, unless `head` has a Content-Length, its status
  // allows no body, or the client speaks HTTP/1.0. For a HEAD request, this sends the head and then
  // throws Cancelled.
  Task<> begin_stream(Response head, Flush flush = Flush::now);
  // Returns the raw connection, for a protocol upgrade. The caller writes the response head itself.
  // The connection closes when the handler returns.
  Stream& take_over();
  bool is_secure() const { return stream_.has_layer(); }
  std::string peer_name() const { return stream_.peer_name(); }
  std::string peer_ip() const { return Address::of_peer(stream_.fd()).ip(); }
  // Returns whether the client is on this host, so that the connection has not crossed a network.
  bool is_local() const;
  Task<> write(std::string_view data);
  // Adds to the body, but leaves the sending to the next `write` or to the end of the response.
  void queue(std::string_view data);
  // Runs `work` until it ends or the client goes away.
  Task<> while_connected(Task<> work);

  bool has_answered() const { return phase_ != Phase::reading; }
  // Sends what is queued if that needs no wait, before a failure closes the connection.
  void abandon();
  // Ends the response. Returns whether the connection can serve another request.
  Task<bool> finish();

 private:
  enum class Phase : uint8_t { reading, streaming, answered };

  Task<> send_100_continue();
  std::string serialize_head(const Response& response, std::string_view framing);

  Stream& stream_;
  Reader& reader_;
  Phase phase_ = Phase::reading;
  std::optional<Answer> answer_;
  std::string queued_;
  bool keep_alive_ = false;
  bool chunked_ = false;
  // Stays true if a write is interrupted, because nothing may follow a partial write.
  bool writing_ = false;
  bool continue_handled_ = false;
};

using Handler = std::function<Task<>(Exchange&)>;

// The callbacks that define an HTTP server.
struct Service {
  Handler handle;
  // Returns the response for a request that could not be parsed, or whose handler threw before it
  // responded. A cancelled handler gets no response.
  std::function<Response(Exchange&, const Error&)> render_error;
  // If set, accepts TLS on a connection that starts with a TLS handshake.
  std::function<Task<>(Stream&)> secure;
  // If set, is called after each request, with the error that its handler threw, if any.
  std::function<void(const Exchange&, const std::optional<Error>&)> observe;
};

// Serves HTTP/1.1 until cancelled.
Task<> serve(Listener& listener, Service service);

}  // namespace space::http
