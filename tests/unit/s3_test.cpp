// Tests what AWS's documentation promises but no server here does. Every service is a mock on
// loopback.
#include <set>

#include "base/socket.hpp"
#include "blobs/s3_client.hpp"
#include "support.hpp"

namespace space {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

struct Canned {
  int status;
  std::string body;
  std::string headers;
};

Canned refusal(int status, std::string_view code, std::string_view more = "") {
  return {status, cat("<Error><Code>", code, "</Code>", more, "</Error>")};
}

Canned json_keys(std::string_view name, Duration life = 6h) {
  return {200, cat(R"({"Code": "Success", "AccessKeyId": ")", name,
                   R"(", "SecretAccessKey": "hidden", "Token": "token-of-)", name,
                   R"(", "Expiration": ")", format_time(now() + life), R"("})")};
}

auto is_signed_by(std::string_view name) {
  return AllOf(HasSubstr(cat("Credential=", name, '/')),
               HasSubstr(cat("x-amz-security-token: token-of-", name, "\r\n")));
}

bool is_whole_request(std::string_view text) {
  const size_t head = text.find("\r\n\r\n");
  if (head == std::string_view::npos) return false;
  const int64_t length = number_after(text.substr(0, head), "Content-Length:").value_or(0);
  return std::ssize(text) >= static_cast<int64_t>(head) + 4 + length;
}

// One mock plays S3 and every source of keys. A test starts with none of this machine's AWS
// settings, and with its metadata service out of reach.
class S3 : public testing::Test {
 protected:
  void SetUp() override {
    for (char** variable = environ; *variable != nullptr;) {
      const std::string text = *variable;
      const bool is_ours = text.starts_with("AWS_");
      if (is_ours) ::unsetenv(text.substr(0, text.find('=')).c_str());
      variable = is_ours ? environ : variable + 1;
    }
    set("no_proxy", "*");
    set("AWS_EC2_METADATA_DISABLED", "true");
    set("AWS_EC2_METADATA_SERVICE_ENDPOINT", url);
    set("AWS_ENDPOINT_URL_STS", url);
    set("AWS_SHARED_CREDENTIALS_FILE", folder / "credentials");
    settings.endpoint = url;
  }

  static void set(const char* name, const std::string& value) { ::setenv(name, value.c_str(), 1); }
  void use_fixed_keys() { settings.access_key = settings.secret_key = "made-up"; }
  void open() { store = blobs::open_s3("s3://b", settings); }

  // Runs `work` while the mock sends `answers` in order. Expects one request for each.
  void serve(const std::vector<Canned>& answers, const std::function<void()>& work) {
    asked.clear();
    run([&]() -> Task<> {
      Listener listener{Fd{::dup(socket.get())}};
      co_await race(offload(work), answer_in_turn(listener, answers));
    });
    EXPECT_EQ(asked.size(), answers.size());
  }

  std::string failure_of(const std::vector<Canned>& answers, const std::function<void()>& work) {
    return error_of([&] { serve(answers, work); }).what();
  }

  Task<> answer_in_turn(Listener& listener, const std::vector<Canned>& answers) {
    for (;;) {
      Stream stream = co_await listener.accept();
      ReadBuffer request;
      while (!is_whole_request(request.data()) && co_await request.fill(stream)) {
      }
      const Canned answer =
          asked.size() < answers.size() ? answers[asked.size()] : refusal(400, "Unexpected");
      asked.emplace_back(request.data());
      const std::string text = cat("HTTP/1.1 ", answer.status, " X\r\n", answer.headers,
                                   "Connection: close\r\n\r\n", answer.body);
      co_await stream.write(text);
    }
  }

  static Fd listen_on_loopback() {
    Fd listening = make_socket(AF_INET);
    const Address address = Address::of_ip("127.0.0.1", 0);
    check(::bind(listening.get(), address.raw(), address.size()), "bind");
    check(::listen(listening.get(), 8), "listen");
    return listening;
  }

  TempFolder folder;
  Fd socket = listen_on_loopback();
  std::string url = cat("http://", Address::of_socket(socket.get()));
  blobs::S3Settings settings;
  std::unique_ptr<blobs::BlobStore> store;
  std::vector<std::string> asked;
  const std::function<void()> put = [this] {
    if (!store) open();
    store->put("k", "bytes");
  };
};

TEST_F(S3, AListingGoesOnPastAnEmptyPageAndATimeout) {
  use_fixed_keys();
  open();
  serve({{200,
          "<IsTruncated>true</IsTruncated><NextContinuationToken>a+/=&amp;</"
          "NextContinuationToken></ListBucketResult>"},
         refusal(400, "RequestTimeout"),
         {200, "<IsTruncated>false</IsTruncated><Key>f/kept</Key></ListBucketResult>"}},
        [&] { EXPECT_EQ(store->list("f/"), std::vector<std::string>{"f/kept"}); });
  EXPECT_THAT(asked.back(),
              StartsWith("GET /b?continuation-token=a%2B%2F%3D%26&list-type=2&prefix=f%2F "));
}

TEST_F(S3, AListingThatIsCutShortIsAnError) {
  use_fixed_keys();
  open();
  EXPECT_THAT(failure_of({{200, "<IsTruncated>false</IsTruncated><Key>f/one</Key>"}},
                         [&] { store->list("f/"); }),
              HasSubstr("incomplete"));
}

TEST_F(S3, AMissingBucketIsNotAMissingObject) {
  use_fixed_keys();
  open();
  serve({refusal(404, "NoSuchKey")}, [&] { EXPECT_FALSE(store->get("k")); });
  const Canned gone = refusal(404, "NoSuchBucket");
  EXPECT_THAT(failure_of({gone}, [&] { store->get("k"); }), HasSubstr("NoSuchBucket"));
  EXPECT_THAT(failure_of({gone}, [&] { store->remove("k"); }), HasSubstr("NoSuchBucket"));
}

TEST_F(S3, PassingFaultsAreRetriedEvenInsideA200) {
  use_fixed_keys();
  const Canned hidden = refusal(200, "InternalError");
  serve({refusal(503, "SlowDown"), hidden, {429}, {200}}, put);
  serve({hidden}, [&] { EXPECT_EQ(store->get("k"), hidden.body); });
  EXPECT_THAT(failure_of({refusal(403, "AccessDenied")}, put), HasSubstr("s3:PutObject"));
  EXPECT_EQ(asked.size(), 1);
}

TEST_F(S3, RetriesAreBoundedAndSpreadOut) {
  use_fixed_keys();
  set("AWS_MAX_ATTEMPTS", "2");
  EXPECT_THAT(failure_of({{500}, refusal(503, "SlowDown")}, put), HasSubstr("SlowDown"));
  EXPECT_EQ(asked.size(), 2);

  std::set<Duration> pauses;
  for (int failures = 6; failures < 100; ++failures) pauses.insert(blobs::retry_pause(failures));
  EXPECT_GT(pauses.size(), 1);
  EXPECT_TRUE(*pauses.begin() >= 4s && *pauses.rbegin() <= 8s);
  EXPECT_TRUE(blobs::retry_pause(1) <= 250ms);
}

TEST_F(S3, TheBucketIsFollowedToItsRegion) {
  use_fixed_keys();
  serve({{301, "", "X-Amz-Bucket-Region: eu-west-1\r\n"}, {200}}, put);
  EXPECT_THAT(asked[0], HasSubstr("/us-east-1/s3/"));
  EXPECT_THAT(asked[1], HasSubstr("/eu-west-1/s3/"));
  serve({refusal(400, "AuthorizationHeaderMalformed", "<Region>eu-west-2</Region>"), {200}}, put);
  EXPECT_THAT(asked[0], HasSubstr("/eu-west-1/s3/"));
  EXPECT_THAT(asked[1], HasSubstr("/eu-west-2/s3/"));
  // Only a HEAD of the bucket is sure to name its region.
  serve({refusal(301, "PermanentRedirect"), {301, "", "x-amz-bucket-region: eu-west-3\r\n"}, {200}},
        put);
  EXPECT_THAT(asked[1], StartsWith("HEAD /b "));
  EXPECT_THAT(asked[2], HasSubstr("/eu-west-3/s3/"));
}

TEST_F(S3, AnEndpointInAnotherRegionIsNamed) {
  use_fixed_keys();
  const Canned moved{301, "", "x-amz-bucket-region: eu-west-1\r\n"};
  EXPECT_THAT(failure_of({moved, moved}, put), HasSubstr("is in the region eu-west-1"));
  EXPECT_THAT(failure_of({{301, "", "x-amz-bucket-region: not/a.region\r\n"}}, put),
              AllOf(HasSubstr("--s3-region"), Not(HasSubstr("not/a"))));
  EXPECT_EQ(asked.size(), 1);
  EXPECT_EQ(blobs::amazon_endpoint("s3", "eu-west-1"), "https://s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(blobs::amazon_endpoint("sts", "cn-north-1"), "https://sts.cn-north-1.amazonaws.com.cn");
}

TEST_F(S3, AnInstancesRoleIsFetchedAgainWhenItsTokenHasExpired) {
  set("AWS_EC2_METADATA_DISABLED", "false");
  serve({{200, "ticket"}, {200, "role\n"}, json_keys("one"), {200}}, put);
  EXPECT_THAT(asked[0], AllOf(StartsWith("PUT /latest/api/token "), HasSubstr("-ttl-seconds: ")));
  EXPECT_THAT(asked[2], AllOf(StartsWith("GET /latest/meta-data/iam/security-credentials/role "),
                              HasSubstr("x-aws-ec2-metadata-token: ticket\r\n")));
  EXPECT_THAT(asked[3], is_signed_by("one"));
  // The refusal of a HEAD has no body.
  serve({{400}, refusal(400, "ExpiredToken"), {200, "t"}, {200, "role"}, json_keys("two"), {200}},
        [&] { EXPECT_TRUE(store->has("k")); });
  EXPECT_THAT(asked.back(), is_signed_by("two"));
}

TEST_F(S3, WithNoKeysAnywhereItDoesNotOpen) {
  EXPECT_THAT(failure_of({}, put), HasSubstr("AWS_ACCESS_KEY_ID"));
  EXPECT_TRUE(asked.empty());
  set("AWS_EC2_METADATA_DISABLED", "false");
  EXPECT_THAT(failure_of({{200, "ticket"}, {404}}, put),
              AllOf(HasSubstr("AWS_ACCESS_KEY_ID"), HasSubstr("404")));
  set("AWS_PROFILE", "absent");
  EXPECT_THAT(failure_of({}, put), HasSubstr("AWS_PROFILE"));
  settings.access_key = "half";
  EXPECT_THAT(failure_of({}, put), HasSubstr("set both"));
}

TEST_F(S3, AContainersEndpointGetsTheCurrentToken) {
  set("AWS_CONTAINER_CREDENTIALS_FULL_URI", url + "/v1/credentials");
  set("AWS_CONTAINER_AUTHORIZATION_TOKEN", "outranked");
  set("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", folder / "token");
  write_file(folder / "token", "first\n");
  serve({json_keys("one"), {200}}, put);
  EXPECT_THAT(asked[0],
              AllOf(StartsWith("GET /v1/credentials "), HasSubstr("Authorization: first\r\n")));
  write_file(folder / "token", "second");
  serve({refusal(400, "ExpiredToken"), json_keys("two"), {200}}, put);
  EXPECT_THAT(asked[1], HasSubstr("Authorization: second\r\n"));
  EXPECT_THAT(asked[2], is_signed_by("two"));
}

TEST_F(S3, ABadContainerEndpointIsNamed) {
  set("AWS_MAX_ATTEMPTS", "1");
  set("AWS_CONTAINER_CREDENTIALS_FULL_URI", url);
  for (const char* body : {"hidden", "[]", R"({"SecretAccessKey": "hidden"})"}) {
    open();
    EXPECT_THAT(failure_of({{200, body}}, put),
                AllOf(HasSubstr("container's credentials"), Not(HasSubstr("hidden"))));
  }
  // Both would lead to the mock, but neither is plainly loopback.
  const uint16_t port = Address::of_socket(socket.get()).port();
  for (const char* host : {"0.0.0.0", "localhost:1@127.0.0.1"}) {
    set("AWS_CONTAINER_CREDENTIALS_FULL_URI", cat("http://", host, ':', port));
    EXPECT_THAT(error_of([&] { open(); }).what(), HasSubstr("must use https"));
  }
}

TEST_F(S3, AWebIdentityIsExchangedForKeys) {
  set("AWS_WEB_IDENTITY_TOKEN_FILE", folder / "token");
  set("AWS_ROLE_ARN", "arn:aws:iam::1:role/r");
  set("AWS_MAX_ATTEMPTS", "1");
  write_file(folder / "token", "a.b+c\n");
  const Canned keys{200,
                    "<AccessKeyId>one</AccessKeyId><SecretAccessKey>hidden</SecretAccessKey>"
                    "<SessionToken>\n token-of-one\n</SessionToken>"};
  serve({keys, {200}}, put);
  EXPECT_THAT(asked[0], AllOf(StartsWith("POST / "), Not(HasSubstr("Authorization")),
                              HasSubstr("Action=AssumeRoleWithWebIdentity&"),
                              HasSubstr("&RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fr&"),
                              testing::EndsWith("&WebIdentityToken=a.b%2Bc")));
  EXPECT_THAT(asked[1], is_signed_by("one"));
  write_file(folder / "token", "next");
  EXPECT_THAT(failure_of({refusal(400, "ExpiredToken"), refusal(400, "InvalidIdentityToken")}, put),
              AllOf(HasSubstr("web identity"), HasSubstr("InvalidIdentityToken")));
  EXPECT_THAT(asked.back(), testing::EndsWith("=next"));
}

TEST_F(S3, TheSharedFileIsReadAgain) {
  const auto write_profile = [&](std::string_view name) {
    write_file(folder / "credentials",
               cat("[default]\naws_access_key_id=other\n[ours] # Ours.\r\naws_access_key_id = ",
                   name, "\r\n# aws_access_key_id = old\naws_secret_access_key=a=b\n",
                   "aws_session_token = token-of-", name));
  };
  set("AWS_PROFILE", "ours");
  write_profile("one");
  serve({{200}}, put);
  EXPECT_THAT(asked[0], is_signed_by("one"));
  EXPECT_THAT(failure_of({refusal(400, "ExpiredToken")}, put),
              AllOf(HasSubstr("ExpiredToken"), HasSubstr("the profile")));
  write_profile("two");
  serve({refusal(400, "ExpiredToken"), {200}}, put);
  EXPECT_THAT(asked[1], is_signed_by("two"));
}

TEST(KeyCache, KeysAreRenewedBeforeTheyExpireAndOutlastAFailingSource) {
  int fetches = 0;
  const auto fetch = [&] {
    if (++fetches > 2) throw Error(Code::unavailable, "down");
    return blobs::AwsKeys{cat(fetches), "secret", "", now() + 2s};
  };
  blobs::KeyCache cache{{"a test", fetch}};
  // Nothing reports the keys as refused, so only their expiry can cause a fetch.
  run([&]() -> Task<> {
    for (int turn = 0; turn < 6000 && fetches < 3; ++turn) {
      const std::string name = cache.get().access_key;
      EXPECT_EQ(name, cat(std::min(fetches, 2)));
      co_await sleep_for(10ms);
    }
  });
  EXPECT_EQ(fetches, 3);
  cache.report_refused(cache.get());
  EXPECT_THAT(error_of([&] { cache.get(); }).what(), HasSubstr("a test: down"));
}

}  // namespace
}  // namespace space
