#pragma once

#include "base/socket.hpp"
#include "http/reader.hpp"

namespace space::http {

// Returns the addresses of a host name. Blocks.
std::vector<Address> resolve(const std::string& host, const std::string& port);

// An HTTP/1.1 client connection, which carries one request at a time.
class Client {
 public:
  Client(Stream stream, std::string host) : stream_(std::move(stream)), host_(std::move(host)) {}
  // `url` is "http[s]://host[:port][/prefix]". The prefix goes in front of every target.
  static Task<std::unique_ptr<Client>> connect_to(std::string url);

  // Sends `request` and returns the response's status and headers. Read the body from `reader()`.
  Task<Response> begin(Request request);
  // Sends the request's head, for a caller that then writes the body to `stream()`. The caller must
  // set Content-Length or Transfer-Encoding.
  Task<> send_head(Request request);
  const std::string& host() const { return host_; }
  const std::string& prefix() const { return prefix_; }

  Reader& reader() { return reader_; }
  Stream& stream() { return stream_; }

 private:
  Stream stream_;
  std::string host_;
  std::string prefix_;
  Reader reader_{stream_};
};

}  // namespace space::http
