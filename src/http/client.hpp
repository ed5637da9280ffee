#pragma once

#include "base/socket.hpp"
#include "http/reader.hpp"

namespace space::http {

// One connection to a server, for one request at a time.
class Client {
 public:
  Client(Stream stream, std::string host) : stream_(std::move(stream)), host_(std::move(host)) {}
  // `url` is "http[s]://host[:port][/prefix]". The prefix goes in front of every target.
  static Task<std::unique_ptr<Client>> connect_to(std::string url);

  // Returns once the head has come. The body is then read from `reader()`.
  Task<Response> begin(Request request);
  // Sends the head alone, for a caller that writes the body, with framing that it has put in the
  // head.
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
