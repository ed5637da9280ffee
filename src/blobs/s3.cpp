#include <utility>

#include "base/error.hpp"
#include "blobs/blob_store.hpp"
#include "blobs/s3_client.hpp"

namespace space::blobs {
namespace {

bool is_missing_object(const AwsResponse& response) {
  return response.status == 404 && response.error_code() != "NoSuchBucket";
}

class S3Store final : public BlobStore {
 public:
  S3Store(std::string bucket, std::string prefix, const S3Settings& settings)
      : client_(std::move(bucket), settings), prefix_(std::move(prefix)) {}

  void put(const std::string& key, std::string_view bytes) override {
    client_.require_success(client_.call("PUT", path_for(key), bytes));
  }

  std::optional<std::string> get(const std::string& key) override {
    AwsResponse response = client_.call("GET", path_for(key));
    if (is_missing_object(response)) return std::nullopt;
    client_.require_success(response);
    return std::move(response.body);
  }

  bool has(const std::string& key) override {
    const AwsResponse response = client_.call("HEAD", path_for(key));
    if (response.status == 404) return false;
    // The answer to a HEAD has no body, so only a GET can say why it was refused.
    if (response.status / 100 == 4) return get(key).has_value();
    client_.require_success(response);
    return true;
  }

  void remove(const std::string& key) override {
    const AwsResponse response = client_.call("DELETE", path_for(key));
    if (!is_missing_object(response)) client_.require_success(response);
  }

  std::vector<std::string> list(const std::string& prefix) override {
    std::vector<std::string> keys;
    for (std::string token;;) {
      // The signature requires the query parameters to be sorted by name.
      const AwsResponse page = client_.call(
          "GET",
          cat(token.empty() ? "?" : cat("?continuation-token=", encode_query_value(token), '&'),
              "list-type=2&prefix=", encode_query_value(prefix_ + prefix)));
      client_.require_success(page);
      for (const std::string& key : xml_elements(page.body, "Key")) {
        if (!key.starts_with(prefix_))
          throw Error(Code::unavailable, "the blob store at ", client_.url(),
                      " listed a key that was not asked for");
        keys.push_back(key.substr(prefix_.size()));
      }
      // A page may be empty, and a 200 response may be truncated. An incomplete listing must be an
      // error, because garbage collection would delete data whose references are not listed.
      const bool is_whole = page.body.find("</ListBucketResult>") != std::string::npos;
      if (is_whole && xml_element(page.body, "IsTruncated") == "false") return keys;
      const std::string next = xml_element(page.body, "NextContinuationToken");
      if (!is_whole || next.empty() || std::exchange(token, next) == next)
        throw Error(Code::unavailable, "the blob store at ", client_.url(),
                    " sent an incomplete listing");
    }
  }

 private:
  std::string path_for(const std::string& key) const { return cat('/', prefix_, key); }

  S3Client client_;
  std::string prefix_;
};

}  // namespace

std::unique_ptr<BlobStore> open_s3(std::string_view location, S3Settings settings) {
  const std::string_view path = location.substr(std::string_view{"s3://"}.size());
  const std::vector<std::string_view> names = split(path, '/');
  if (names.empty() || !is_alphanumeric_or(path, "/._-")) {
    throw Error(Code::invalid_argument, quote(location),
                " is not s3://BUCKET or s3://BUCKET/PREFIX, in letters, digits and ._-");
  }
  const std::string& endpoint = settings.endpoint;
  if (!endpoint.empty() && !endpoint.starts_with("http://") && !endpoint.starts_with("https://"))
    throw Error(Code::invalid_argument, "--s3-endpoint must begin with http:// or https://");
  if (endpoint.empty() && !is_region_name(settings.region))
    throw Error(Code::invalid_argument, quote(settings.region),
                " is not a region: check --s3-region and AWS_REGION");
  libcurl();
  std::string prefix;
  for (size_t i = 1; i < names.size(); ++i) prefix += cat(names[i], '/');
  return std::make_unique<S3Store>(std::string{names[0]}, std::move(prefix), settings);
}

}  // namespace space::blobs
