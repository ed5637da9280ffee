// Tests responses that S3's documentation allows but that a real server seldom sends.
#include <future>

#include "base/socket.hpp"
#include "blobs/blob_store.hpp"
#include "support.hpp"

namespace space {
namespace {

struct Canned {
  int status;
  std::string body;
};

Task<> answer_in_turn(Listener listener, std::vector<Canned> answers,
                      std::vector<std::string>& asked) {
  for (const Canned& answer : answers) {
    Stream stream = co_await with_deadline(60s, "the request", listener.accept());
    ReadBuffer request;
    while (!request.data().ends_with("\r\n\r\n") && co_await request.fill(stream)) {
    }
    asked.emplace_back(split(request.data(), ' ').at(1));
    const std::string text =
        cat("HTTP/1.1 ", answer.status, " X\r\nConnection: close\r\n\r\n", answer.body);
    co_await stream.write(text);
  }
}

// Lists a folder on a fake S3 server that sends `answers` in order. The future holds the keys or
// the exception. The request targets are appended to `asked`.
std::future<std::vector<std::string>> listing_from(const std::vector<Canned>& answers,
                                                   std::vector<std::string>& asked) {
  Listener listener{Address::of_ip("127.0.0.1", 0)};
  ::setenv("no_proxy", "127.0.0.1", 1);
  blobs::S3Settings settings;
  settings.endpoint = cat("http://", listener.address());
  settings.access_key = settings.secret_key = "made-up";
  auto keys = std::async(std::launch::async,
                         [settings] { return blobs::open_s3("s3://b", settings)->list("f/"); });
  run_loop([&](const Executor&) { return answer_in_turn(std::move(listener), answers, asked); });
  return keys;
}

TEST(S3, AListingGoesOnPastAnEmptyPageAndATimeout) {
  std::vector<std::string> asked;
  auto keys =
      listing_from({{200,
                     "<IsTruncated>true</IsTruncated><NextContinuationToken>a+/=</"
                     "NextContinuationToken></ListBucketResult>"},
                    {400, "<Code>RequestTimeout</Code>"},
                    {200, "<IsTruncated>false</IsTruncated><Key>f/kept</Key></ListBucketResult>"}},
                   asked);
  EXPECT_EQ(keys.get(), std::vector<std::string>{"f/kept"});
  EXPECT_EQ(asked.back(), "/b?continuation-token=a%2B%2F%3D&list-type=2&prefix=f%2F");
}

TEST(S3, AListingThatIsCutShortIsAnError) {
  std::vector<std::string> asked;
  EXPECT_THROW(
      listing_from({{200, "<IsTruncated>false</IsTruncated><Key>f/one</Key>"}}, asked).get(),
      Error);
}

}  // namespace
}  // namespace space
