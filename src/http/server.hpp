#pragma once

#include "base/socket.hpp"
#include "http/reader.hpp"

namespace space::http {

// One request and its answer: either `respond`, or `begin_stream` and any number of `write`s.
class Exchange {
 public:
  Exchange(Stream& stream, Reader& reader) : stream_(stream), reader_(reader) {}

  Request request;
  Target target;
  std::map<std::string, std::string, std::less<>> parameters;  // Filled by the Router.
  Headers always;  // Added to whatever response goes out, errors included.

  const std::string& parameter(std::string_view name) const {
    return parameters.find(name)->second;
  }
  std::optional<std::string_view> query(std::string_view name) const;
  std::optional<std::string_view> header(std::string_view name) const {
    return request.headers.get(name);
  }

  // Throws Code::too_large past `limit`.
  Task<std::string> read_body(size_t limit);

  Task<> respond(Response response);
  Task<> begin_stream(Response head);
  Task<> write(std::string_view data);
  // Runs `work` until it ends or the client goes away.
  Task<> while_connected(Task<> work);

  bool has_answered() const { return phase_ != Phase::reading; }
  // Ends the response, and tells whether the connection can serve another request.
  Task<bool> finish();

 private:
  enum class Phase : uint8_t { reading, streaming, answered };

  std::string serialize_head(const Response& response, std::string_view framing);

  Stream& stream_;
  Reader& reader_;
  Phase phase_ = Phase::reading;
  bool keep_alive_ = false;
  std::string outgoing_;
};

using Handler = std::function<Task<>(Exchange&)>;

struct Service {
  Handler handle;
  // The answer to a request that could not be read, or whose handler threw before answering.
  std::function<Response(Exchange&, const Error&)> render_error;
};

// Serves HTTP/1.1 until cancelled.
Task<> serve(Listener& listener, Service service);

}  // namespace space::http
