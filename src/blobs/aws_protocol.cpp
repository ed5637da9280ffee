#include "blobs/aws_protocol.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/crypto.hpp"
#include "blobs/blob_store.hpp"

namespace space::blobs {
namespace {

constexpr long kConnectTimeoutSeconds = 5;
constexpr long kStallTimeoutSeconds = 20;

using TextPair = std::pair<std::string_view, std::string_view>;

size_t append_to_body(const char* bytes, size_t /*size*/, size_t count, AwsResponse* response) {
  if (response->body.size() + count > kMaxBlobBytes) return 0;
  response->body.append(bytes, count);
  return count;
}

size_t note_region(const char* bytes, size_t /*size*/, size_t count, AwsResponse* response) {
  constexpr std::string_view kName = "x-amz-bucket-region:";
  const std::string_view line{bytes, count};
  if (to_lower(line.substr(0, kName.size())) == kName)
    response->bucket_region = trim(line.substr(kName.size()));
  return count;
}

void sign_for_s3(CURL* curl, HeaderList& headers, const AwsRequest& request) {
  const AwsKeys& keys = *request.keys;
  headers.add("x-amz-content-sha256: " + sha256_hex(request.body));
  if (!keys.session_token.empty()) headers.add("x-amz-security-token: " + keys.session_token);
  libcurl().setopt(curl, CURLOPT_AWS_SIGV4, cat("aws:amz:", request.region, ":s3").c_str());
  libcurl().setopt(curl, CURLOPT_USERNAME, keys.access_key.c_str());
  libcurl().setopt(curl, CURLOPT_PASSWORD, keys.secret_key.c_str());
}

std::string decode_entities(std::string_view text) {
  constexpr std::array<TextPair, 7> kEntities{{{"&amp;", "&"},
                                               {"&lt;", "<"},
                                               {"&gt;", ">"},
                                               {"&quot;", "\""},
                                               {"&#34;", "\""},
                                               {"&apos;", "'"},
                                               {"&#39;", "'"}}};
  std::string decoded;
  while (!text.empty()) {
    const auto* entity = std::ranges::find_if(
        kEntities, [&](const TextPair& each) { return text.starts_with(each.first); });
    const TextPair step =
        entity == kEntities.end() ? TextPair{text.substr(0, 1), text.substr(0, 1)} : *entity;
    decoded += step.second;
    text.remove_prefix(step.first.size());
  }
  return decoded;
}

}  // namespace

std::string AwsResponse::error_code() const {
  return is_success() ? "" : xml_element(body, "Code");
}

std::string AwsResponse::failure() const {
  if (status == 0) return problem;
  const std::string code = error_code();
  return cat("it answered ", status, code.empty() ? "" : " " + quote(code));
}

AwsResponse send_request(CurlPool& handles, const AwsRequest& request) {
  AwsResponse response;
  HeaderList headers;
  for (const std::string& line : request.headers) headers.add(line);
  const std::shared_ptr<CURL> handle = handles.take();
  CURL* curl = handle.get();
  if (request.keys != nullptr) sign_for_s3(curl, headers, request);
  libcurl().setopt(curl, CURLOPT_URL, request.url.c_str());
  libcurl().setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  libcurl().setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  libcurl().setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (!request.may_use_proxy) libcurl().setopt(curl, CURLOPT_PROXY, "");
  libcurl().setopt(curl, CURLOPT_NOSIGNAL, 1L);
  libcurl().setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectTimeoutSeconds);
  libcurl().setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1024L);
  libcurl().setopt(curl, CURLOPT_LOW_SPEED_TIME, kStallTimeoutSeconds);
  libcurl().setopt(curl, CURLOPT_TIMEOUT, static_cast<long>(request.timeout.count()));
  libcurl().setopt(curl, CURLOPT_WRITEFUNCTION, append_to_body);
  libcurl().setopt(curl, CURLOPT_WRITEDATA, &response);
  libcurl().setopt(curl, CURLOPT_HEADERFUNCTION, note_region);
  libcurl().setopt(curl, CURLOPT_HEADERDATA, &response);
  if (request.method == "HEAD") libcurl().setopt(curl, CURLOPT_NOBODY, 1L);
  if (request.method == "PUT" || request.method == "POST") {
    const std::string_view body = request.body;
    libcurl().setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    libcurl().setopt(curl, CURLOPT_POSTFIELDS, body.empty() ? "" : body.begin());
  }

  const CURLcode result = libcurl().perform(curl);
  if (result == CURLE_OK) {
    libcurl().getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    return response;
  }
  constexpr std::array kHopeless{CURLE_UNSUPPORTED_PROTOCOL, CURLE_URL_MALFORMAT, CURLE_WRITE_ERROR,
                                 CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CACERT_BADFILE};
  return {.problem =
              result == CURLE_WRITE_ERROR ? "its answer is too large" : libcurl().strerror(result),
          .is_hopeless = std::ranges::count(kHopeless, result) > 0};
}

std::string amazon_endpoint(std::string_view service, std::string_view region) {
  constexpr std::array<TextPair, 7> kDomains{{{"cn-", "amazonaws.com.cn"},
                                              {"eusc-", "amazonaws.eu"},
                                              {"us-iso-", "c2s.ic.gov"},
                                              {"us-isob-", "sc2s.sgov.gov"},
                                              {"us-isof-", "csp.hci.ic.gov"},
                                              {"eu-isoe-", "cloud.adc-e.uk"},
                                              {"", "amazonaws.com"}}};
  const auto* partition = std::ranges::find_if(
      kDomains, [&](const TextPair& each) { return region.starts_with(each.first); });
  return cat("https://", service, '.', region, '.', partition->second);
}

bool is_region_name(std::string_view text) {
  return !text.empty() && text.size() < 64 && is_alphanumeric_or(text, "-_");
}

std::string aws_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<std::string> xml_elements(std::string_view xml, std::string_view name) {
  const std::string open = cat('<', name, '>');
  std::vector<std::string> found;
  for (size_t at = 0; (at = xml.find(open, at)) != std::string_view::npos;) {
    at += open.size();
    found.push_back(decode_entities(xml.substr(at, xml.find('<', at) - at)));
  }
  return found;
}

std::string xml_element(std::string_view xml, std::string_view name) {
  const std::vector<std::string> found = xml_elements(xml, name);
  return found.empty() ? "" : std::string{trim(found.front())};
}

std::string encode_query_value(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    encoded += is_alphanumeric_or({&c, 1}, "-._~")
                   ? cat(c)
                   : cat('%', kDigits[byte >> 4], kDigits[byte & 15]);
  }
  return encoded;
}

}  // namespace space::blobs
