// What the clients of S3 and of AWS's credential services share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "blobs/aws_keys.hpp"
#include "blobs/libcurl.hpp"

namespace space::blobs {

struct AwsRequest {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers;
  std::string_view body;
  const AwsKeys* keys = nullptr;  // If set, the request is signed for S3 in `region`.
  std::string region;
  bool may_use_proxy = true;
  std::chrono::seconds timeout = 10s;
};

struct AwsResponse {
  long status = 0;  // 0 if no response arrived.
  std::string body;
  std::string bucket_region;
  std::string problem;       // Why no response arrived.
  bool is_hopeless = false;  // Whether the same problem would meet another attempt.

  bool is_success() const { return status / 100 == 2; }
  std::string error_code() const;
  // Says what went wrong. It leaves out the server's own message, which may name an account.
  std::string failure() const;
};

// Sends a request once, and follows no redirect. Blocks.
AwsResponse send_request(CurlPool& handles, const AwsRequest& request);

// Returns the URL of one of Amazon's services, such as "s3" or "sts".
std::string amazon_endpoint(std::string_view service, std::string_view region);
// Returns whether `text` can be a region's name, and so a part of a host name.
bool is_region_name(std::string_view text);
// Returns the value of an environment variable, or "" if it is not set.
std::string aws_variable(const char* name);

// Returns the text of each XML element called `name`.
std::vector<std::string> xml_elements(std::string_view xml, std::string_view name);
// Returns the text of the first one, or "" if there is none.
std::string xml_element(std::string_view xml, std::string_view name);
// Percent-encodes `text` exactly as AWS Signature Version 4 requires, because libcurl signs the
// query without normalizing it.
std::string encode_query_value(std::string_view text);

}  // namespace space::blobs
