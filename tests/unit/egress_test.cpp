#include "gateway/dns_message.hpp"
#include "gateway/protocol_sniff.hpp"
#include "gateway/relay/secret_redactor.hpp"
#include "gateway/sandbox_egress.hpp"
#include "support.hpp"

namespace space::gateway {
namespace {

IpNetwork at(const char* text) { return IpNetwork::parse(text).value(); }

EgressRules rules_of(const char* egress) {
  return {NetworkPolicy::of(json::object{{"egress", parse_json(egress, "it")}})};
}

TEST(EgressRules, NoAllowLiftsAPlatformDeny) {
  const EgressRules rules = rules_of(
      R"({"default_action": "allow", "allow": [{"cidr": "0.0.0.0/0"}, {"cidr": "::/0"}]})");
  const PlatformPolicy closed{.node = {at("198.51.100.1")}};
  const PlatformPolicy opened{.opened = {at("0.0.0.0/0")}, .node = closed.node};
  for (const char* address : {"127.0.0.1", "169.254.169.254", "::ffff:169.254.169.254", "0.0.0.0",
                              "224.0.0.1", "::1", "fe80::1", "198.51.100.1"}) {
    EXPECT_FALSE(rules.decide(closed, {at(address), 80}).allowed) << address;
    EXPECT_FALSE(rules.decide(opened, {at(address), 80}).allowed) << address;
  }
  for (const char* address : {"10.11.0.1", "172.31.255.255", "192.168.0.1", "100.100.100.200"}) {
    EXPECT_FALSE(rules.decide(closed, {at(address), 80}).allowed) << address;
    EXPECT_TRUE(rules.decide(opened, {at(address), 80}).allowed) << address;
  }
  EXPECT_TRUE(rules.decide(closed, {at("172.32.0.0"), 80}).allowed);
}

TEST(EgressRules, ANameIsAllowedOnlyIfDnsAndTheConnectionAgree) {
  const EgressRules rules = rules_of(
      R"({"default_action": "deny", "allow": [{"wildcard_domain": "*.a.test"}], "deny": [{"domain": "no.a.test"}]})");
  const auto allows = [&](std::vector<std::string> resolved, std::optional<std::string> name) {
    return rules.decide({}, {at("192.0.2.1"), 443, std::move(resolved), std::move(name)}).allowed;
  };
  EXPECT_TRUE(allows({"x.y.a.test"}, "x.y.a.test"));
  EXPECT_TRUE(allows({"x.a.test"}, std::nullopt));
  EXPECT_FALSE(allows({"x.a.test"}, ""));
  EXPECT_FALSE(allows({"x.a.test"}, "y.a.test"));
  EXPECT_FALSE(allows({}, "x.a.test"));
  for (const char* name : {"a.test", "xa.test", "no.a.test"}) {
    EXPECT_FALSE(allows({name}, name)) << name;
    EXPECT_FALSE(allows({name}, std::nullopt)) << name;
  }
}

TEST(SandboxEgress, APolicyWithAnUnknownFieldAllowsNothing) {
  UpstreamDialer dialer{{}};
  VerdictCounts verdicts;
  SandboxEgress egress{dialer, verdicts};
  json::value policy = rules_of(R"({"default_action": "allow"})").policy.document();
  egress.configure({.policy = policy}, {});
  EXPECT_TRUE(egress.rules().decide_lookup("a.test").allowed);
  policy.as_object()["only_on_sundays"] = true;
  EXPECT_THAT(error_of([&] { egress.configure({.policy = policy}, {}); }).what(),
              testing::HasSubstr("only_on_sundays"));
  EXPECT_FALSE(egress.rules().decide_lookup("a.test").allowed);
}

TEST(TokenBucket, AllowsABurstOfOneSecondAndThenDelays) {
  TokenBucket bucket{1000};
  EXPECT_LE(bucket.take(1000), 0s);
  EXPECT_GT(bucket.take(3'600'000), 59min);
}

TEST(SecretRedactor, FindsASecretWhereverThePiecesAreCut) {
  for_all([](const std::vector<bool>& letters, const std::vector<uint8_t>& cuts) {
    std::string text;
    for (const bool letter : letters) text += letter ? 'a' : 'b';
    SecretRedactor redactor{{"abab", "bbaab"}};
    const std::string whole = redactor.mask(text);
    std::string_view rest = text;
    std::string out;
    for (const uint8_t cut : cuts) {
      out += redactor.feed(rest.substr(0, cut % 5), false);
      rest.remove_prefix(std::min<size_t>(rest.size(), cut % 5));
    }
    RC_ASSERT(out + redactor.feed(rest, true) == whole);
    RC_ASSERT(whole.size() == text.size());
    RC_ASSERT(whole.find("abab") == std::string::npos);
  });
  EXPECT_EQ(
      SecretRedactor{encodings_of("ab/cd+ef", "Bearer ab/cd+ef")}.mask(R"(ab%2Fcd%2Bef ab\/cd+ef)"),
      "************ *********");
  EXPECT_EQ(SecretRedactor{{"secret"}}.feed("data: one\n\n", false), "data: one\n\n");
}

TEST(Gateway, ParsersSurviveArbitraryBytes) {
  const http::Tls tls;
  const std::string query = DnsMessage::question_for("a.test").bytes();
  for_all([&](const std::string& bytes, uint8_t place) {
    RC_ASSERT(ProtocolSniff::of("\x16\x03\x01" + bytes, tls).kind != ProtocolSniff::Kind::other);
    std::string corrupted = query;
    corrupted.replace(place % query.size(), 1, bytes);
    if (const auto message = DnsMessage::parse(corrupted))
      RC_ASSERT(!message->reply(DnsMessage::Result::refused, {}).bytes().empty());
  });
}

}  // namespace
}  // namespace space::gateway
