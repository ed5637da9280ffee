#pragma once

#include <map>
#include <memory>

#include "blobs/libcurl.hpp"
#include "oci/host_settings.hpp"
#include "oci/image_source.hpp"
#include "oci/zone.hpp"

namespace space::oci {

// `authority` is a host, perhaps with a port.
bool is_localhost(std::string_view authority);
// Returns the value of the first of these environment variables that is not empty.
std::string first_variable(std::initializer_list<const char*> names);

struct Request {
  std::string url;
  std::vector<std::string> headers;
  std::string form;  // If this is not empty, the request is a POST of this URL-encoded form.
  Zone closest = Zone::link_local;  // An address in a closer zone is not connected to directly.
  // Receives the body of a 200 or 206 response, with that status. If this is not set, any body is
  // treated like that of an error.
  std::function<void(long status, std::string_view)> on_body;
};

struct Response {
  long status = 0;
  std::multimap<std::string, std::string> headers;  // The names are in lower case.
  std::string redirect;                             // An absolute URL.
  std::string error_body;                           // The start of any other response's body.
  std::string problem;          // Why the response did not arrive, or not all of it.
  bool may_be_passing = false;  // The problem is one of the network.
  Zone zone = Zone::internet;   // Where the response came from. A proxy hides that.

  bool is_success() const { return problem.empty() && (status == 200 || status == 206); }
};

// Makes single requests with libcurl, through the proxies that the environment names, and keeps
// the connections for later ones. Several threads may use it at once.
class HttpClient {
 public:
  HttpClient(Certificates certificates, bool is_insecure)
      : certificates_(std::move(certificates)), is_insecure_(is_insecure) {}

  // Follows no redirect. Throws only what `on_body` throws, or Cancelled. Blocks.
  Response get(const Request& request, const std::stop_token& stop);

 private:
  void set_tls_options(void* handle) const;

  Certificates certificates_;
  bool is_insecure_;
  blobs::CurlPool handles_;
};

}  // namespace space::oci
