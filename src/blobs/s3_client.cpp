#include "blobs/s3_client.hpp"

#include <algorithm>
#include <random>
#include <thread>

#include "base/log.hpp"
#include "blobs/key_sources.hpp"

namespace space::blobs {
namespace {

// The pauses between these attempts add up to between 12 and 24 seconds.
constexpr int kDefaultAttempts = 8;
// In a long outage calls fail quickly, so that waiting work does not use up the threads.
constexpr int kAttemptsWhileDown = 3;
constexpr Duration kFirstPause = 250ms;
constexpr Duration kLongestPause = 8s;
// No attempt begins later than this after the first.
constexpr Duration kRetryWindow = 60s;
constexpr std::chrono::seconds kRequestTimeout = 600s;

int configured_attempts() {
  const std::string text = aws_variable("AWS_MAX_ATTEMPTS");
  const int attempts = text.empty() ? kDefaultAttempts : parse_number<int>(text).value_or(0);
  if (attempts < 1) throw Error(Code::invalid_argument, "AWS_MAX_ATTEMPTS must be 1 or more");
  return attempts;
}

bool has_code(const AwsResponse& response, std::initializer_list<std::string_view> codes) {
  return std::ranges::count(codes, response.error_code()) > 0;
}

bool is_transient(const AwsResponse& response) {
  if (response.status == 0) return !response.is_hopeless;
  return response.status == 408 || response.status == 429 ||
         (response.status >= 500 && response.status != 501) ||
         has_code(response, {"RequestTimeout", "OperationAborted"});
}

bool refuses_keys(const AwsResponse& response) {
  return has_code(response, {"ExpiredToken", "TokenRefreshRequired", "InvalidToken",
                             "InvalidTokenId", "InvalidAccessKeyId", "SignatureDoesNotMatch"});
}

bool is_misdirected(const AwsResponse& response) {
  return response.status / 100 == 3 ||
         has_code(response, {"AuthorizationHeaderMalformed", "IllegalLocationConstraintException"});
}

}  // namespace

Duration retry_pause(int failures) {
  const Duration longest = std::min(kFirstPause * (1 << std::min(failures - 1, 16)), kLongestPause);
  std::random_device random;
  return Duration{std::uniform_int_distribution{longest.count() / 2, longest.count()}(random)};
}

S3Client::S3Client(std::string bucket, const S3Settings& settings)
    : bucket_(std::move(bucket)),
      endpoint_(settings.endpoint),
      max_attempts_(configured_attempts()),
      keys_(find_aws_keys(settings)),
      region_(settings.region) {}

std::string S3Client::region() const {
  const std::scoped_lock lock{mutex_};
  return region_;
}

std::string S3Client::url_in(const std::string& region) const {
  const std::string endpoint = endpoint_.empty() ? amazon_endpoint("s3", region) : endpoint_;
  return cat(endpoint, endpoint.ends_with('/') ? "" : "/", bucket_);
}

AwsResponse S3Client::call(const std::string& method, const std::string& target,
                           std::string_view body) {
  const AwsRequest request{.method = method,
                           .headers = {"content-type: application/octet-stream"},
                           .body = body,
                           .timeout = kRequestTimeout};
  const int attempts = is_down_ ? std::min(max_attempts_, kAttemptsWhileDown) : max_attempts_;
  const auto deadline = std::chrono::steady_clock::now() + kRetryWindow;
  for (int made = 1;; ++made) {
    AwsResponse response = attempt(request, target);
    const bool may_pass = is_transient(response);
    const Duration pause = may_pass ? retry_pause(made) : Duration{};
    if (!may_pass || made == attempts || std::chrono::steady_clock::now() + pause > deadline) {
      is_down_ = may_pass;
      return response;
    }
    std::this_thread::sleep_for(pause);
  }
}

// Sends the request, and at most once more for each of a wrong region and refused keys.
AwsResponse S3Client::attempt(AwsRequest request, const std::string& target) {
  try {
    AwsKeys keys = keys_->get();
    request.keys = &keys;
    request.region = region();
    for (bool has_moved = false, has_renewed = false;;) {
      AwsResponse response = send(request, target);
      if (is_misdirected(response) && follow_bucket(request, response) &&
          !std::exchange(has_moved, true)) {
        request.region = response.bucket_region;
      } else if (refuses_keys(response) && !std::exchange(has_renewed, true)) {
        keys_->report_refused(keys);
        const AwsKeys refused = std::exchange(keys, keys_->get());
        if (keys == refused) return response;
      } else {
        return response;
      }
    }
  } catch (const Error& error) {
    return {.problem = error.what()};
  }
}

AwsResponse S3Client::send(AwsRequest request, const std::string& target) {
  request.url = url_in(request.region) + target;
  AwsResponse response = send_request(handles_, request);
  // S3 may report a failure in the body of a 200, unless that body is an object.
  const bool is_object = request.method == "GET" && target.starts_with('/');
  if (response.is_success() && !is_object && response.body.find("<Error>") != std::string::npos)
    response.status = 500;
  return response;
}

// Finds the bucket's real region, and puts it in `response`. Returns whether it is another than the
// request's. Only the region's name is taken from the server, so it cannot lead us to another host.
bool S3Client::follow_bucket(const AwsRequest& request, AwsResponse& response) {
  std::string& real = response.bucket_region;
  if (real.empty()) real = xml_element(response.body, "Region");
  if (real.empty())
    real =
        send({.method = "HEAD", .keys = request.keys, .region = request.region}, "").bucket_region;
  if (!is_region_name(real) || real == request.region) return false;
  const std::scoped_lock lock{mutex_};
  if (std::exchange(region_, real) != real)
    log::info("the bucket ", bucket_, " is in the region ", real, ", not ", request.region);
  return true;
}

std::string S3Client::advice_for(const AwsResponse& response) const {
  if (is_misdirected(response) && is_region_name(response.bucket_region)) {
    return cat("; the bucket is in the region ", response.bucket_region,
               ": check --s3-region and --s3-endpoint");
  }
  if (is_misdirected(response)) return "; check --s3-region and --s3-endpoint";
  if (refuses_keys(response)) return cat("; the keys are from ", keys_->source_name());
  if (has_code(response, {"RequestTimeTooSkewed"})) return "; check this machine's clock";
  if (has_code(response, {"AccessDenied"})) {
    return cat("; the keys from ", keys_->source_name(),
               " need s3:GetObject, s3:PutObject, s3:DeleteObject and s3:ListBucket");
  }
  return "";
}

void S3Client::require_success(const AwsResponse& response) const {
  if (response.is_success()) return;
  throw Error(Code::unavailable, "the blob store at ", url(), " failed: ", response.failure(),
              advice_for(response));
}

}  // namespace space::blobs
