#include <thread>
#include <utility>

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/time.hpp"
#include "blobs/blob_store.hpp"
#include "blobs/libcurl.hpp"

namespace space::blobs {
namespace {

constexpr int kMaxAttempts = 3;
constexpr long kConnectTimeoutSeconds = 5;
constexpr long kStallTimeoutSeconds = 20;
constexpr long kRequestTimeoutSeconds = 600;

struct HttpResult {
  long status = 0;
  std::string body;
  std::string problem;  // libcurl's error message, if no response arrived.
};

// Returns the text of each XML element called `name`. Entities are not decoded, because our keys
// never contain a character that XML would escape.
std::vector<std::string> elements(std::string_view xml, std::string_view name) {
  const std::string open = cat('<', name, '>');
  std::vector<std::string> found;
  for (size_t at = 0; (at = xml.find(open, at)) != std::string_view::npos;) {
    at += open.size();
    found.emplace_back(xml.substr(at, xml.find('<', at) - at));
  }
  return found;
}

// Percent-encodes `text` exactly as AWS Signature Version 4 requires, because libcurl signs the
// query without normalizing it.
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

// Returns whether the request failed in a way that is worth retrying.
bool is_transient(const HttpResult& answer) {
  if (answer.status != 400 && answer.status != 409)
    return answer.status == 0 || answer.status == 429 || answer.status >= 500;
  const std::string code = join(elements(answer.body, "Code"), " ");
  return code == "RequestTimeout" || code == "OperationAborted";
}

std::string amazon_endpoint(std::string_view region) {
  const char* domain = region.starts_with("eusc-") ? ".amazonaws.eu" : ".amazonaws.com";
  return cat("https://s3.", region, domain, region.starts_with("cn-") ? ".cn" : "");
}

size_t append_to_body(const char* bytes, size_t /*size*/, size_t count, std::string* body) {
  if (body->size() + count > kMaxBlobBytes) return 0;
  body->append(bytes, count);
  return count;
}

class S3Store final : public BlobStore {
 public:
  S3Store(std::string bucket, std::string prefix, S3Settings settings)
      : prefix_(std::move(prefix)), settings_(std::move(settings)) {
    std::string& endpoint = settings_.endpoint;
    if (endpoint.empty()) endpoint = amazon_endpoint(settings_.region);
    url_ = cat(endpoint, endpoint.ends_with('/') ? "" : "/", bucket);
  }

  void put(const std::string& key, std::string_view bytes) override {
    require_success(call("PUT", cat('/', prefix_, key), bytes));
  }

  std::optional<std::string> get(const std::string& key) override {
    HttpResult answer = call("GET", cat('/', prefix_, key));
    if (answer.status == 404 && answer.body.find("NoSuchBucket") == std::string::npos)
      return std::nullopt;
    require_success(answer);
    return std::move(answer.body);
  }

  bool has(const std::string& key) override {
    const HttpResult answer = call("HEAD", cat('/', prefix_, key));
    if (answer.status == 404) return false;
    // The answer to a HEAD has no body, so only a GET can say why it was refused.
    if (answer.status / 100 == 4) return get(key).has_value();
    require_success(answer);
    return true;
  }

  void remove(const std::string& key) override {
    const HttpResult answer = call("DELETE", cat('/', prefix_, key));
    if (answer.status != 404) require_success(answer);
  }

  std::vector<std::string> list(const std::string& prefix) override {
    std::vector<std::string> keys;
    for (std::string token;;) {
      // The signature requires the query parameters to be sorted by name.
      const HttpResult answer = call(
          "GET",
          cat(token.empty() ? "?" : cat("?continuation-token=", encode_query_value(token), '&'),
              "list-type=2&prefix=", encode_query_value(prefix_ + prefix)));
      require_success(answer);
      for (const std::string& key : elements(answer.body, "Key"))
        keys.push_back(key.substr(prefix_.size()));
      // A page may be empty, and a 200 response may be truncated. An incomplete listing must be an
      // error, because garbage collection would delete data whose references are not listed.
      const bool is_whole = answer.body.find("</ListBucketResult>") != std::string::npos;
      if (is_whole && join(elements(answer.body, "IsTruncated"), " ") == "false") return keys;
      const std::string next = join(elements(answer.body, "NextContinuationToken"), " ");
      if (!is_whole || next.empty() || std::exchange(token, next) == next)
        throw Error(Code::unavailable, "the blob store at ", url_, " sent an incomplete listing");
    }
  }

 private:
  HttpResult call(const char* method, const std::string& target, std::string_view body = {}) const {
    for (int attempt = 1;; ++attempt) {
      HttpResult answer = call_once(method, url_ + target, body);
      if (!is_transient(answer) || attempt == kMaxAttempts) return answer;
      std::this_thread::sleep_for(250ms * attempt);
    }
  }

  HttpResult call_once(const char* method, const std::string& url, std::string_view body) const {
    HeaderList headers;
    headers.add("x-amz-content-sha256: " + sha256_hex(body));
    headers.add("content-type: application/octet-stream");
    if (!settings_.session_token.empty())
      headers.add("x-amz-security-token: " + settings_.session_token);

    HttpResult answer;
    const std::shared_ptr<CURL> handle = handles_.take();
    CURL* curl = handle.get();
    libcurl().setopt(curl, CURLOPT_URL, url.c_str());
    libcurl().setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    libcurl().setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    libcurl().setopt(curl, CURLOPT_AWS_SIGV4, cat("aws:amz:", settings_.region, ":s3").c_str());
    libcurl().setopt(curl, CURLOPT_USERNAME, settings_.access_key.c_str());
    libcurl().setopt(curl, CURLOPT_PASSWORD, settings_.secret_key.c_str());
    libcurl().setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl().setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectTimeoutSeconds);
    libcurl().setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1024L);
    libcurl().setopt(curl, CURLOPT_LOW_SPEED_TIME, kStallTimeoutSeconds);
    libcurl().setopt(curl, CURLOPT_TIMEOUT, kRequestTimeoutSeconds);
    libcurl().setopt(curl, CURLOPT_WRITEFUNCTION, append_to_body);
    libcurl().setopt(curl, CURLOPT_WRITEDATA, &answer.body);
    if (std::string_view{method} == "HEAD") libcurl().setopt(curl, CURLOPT_NOBODY, 1L);
    if (std::string_view{method} == "PUT") {
      libcurl().setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
      libcurl().setopt(curl, CURLOPT_POSTFIELDS, body.empty() ? "" : body.begin());
    }
    if (const CURLcode result = libcurl().perform(curl); result != CURLE_OK) {
      answer.problem = libcurl().strerror(result);
    } else {
      libcurl().getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
    }
    return answer;
  }

  void require_success(const HttpResult& answer) const {
    if (answer.status / 100 == 2) return;
    throw Error(Code::unavailable, "the blob store at ", url_, " failed: ",
                answer.status == 0 ? answer.problem
                                   : cat("it answered ", answer.status, ' ',
                                         quote(join(elements(answer.body, "Code"), " "))));
  }

  std::string url_;
  std::string prefix_;
  S3Settings settings_;
  mutable CurlPool handles_;
};

}  // namespace

std::unique_ptr<BlobStore> open_s3(std::string_view location, S3Settings settings) {
  const std::string_view path = location.substr(std::string_view{"s3://"}.size());
  const std::vector<std::string_view> names = split(path, '/');
  if (names.empty() || !is_alphanumeric_or(path, "/._-")) {
    throw Error(Code::invalid_argument, quote(location),
                " is not s3://BUCKET or s3://BUCKET/PREFIX, in letters, digits and ._-");
  }
  if (settings.access_key.empty() || settings.secret_key.empty())
    throw Error(Code::invalid_argument, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for ",
                location);
  const std::string& endpoint = settings.endpoint;
  if (!endpoint.empty() && !endpoint.starts_with("http://") && !endpoint.starts_with("https://"))
    throw Error(Code::invalid_argument, "--s3-endpoint must begin with http:// or https://");
  libcurl();
  std::string prefix;
  for (size_t i = 1; i < names.size(); ++i) prefix += cat(names[i], '/');
  return std::make_unique<S3Store>(std::string{names[0]}, std::move(prefix), std::move(settings));
}

}  // namespace space::blobs
