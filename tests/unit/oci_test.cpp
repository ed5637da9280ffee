#include <zlib.h>

#include "oci/challenge.hpp"
#include "oci/decompress.hpp"
#include "oci/host_settings.hpp"
#include "oci/manifest.hpp"
#include "oci/zone.hpp"
#include "support.hpp"

namespace space::oci {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kSomeDigest = "sha256:" + std::string(64, 'a');

TEST(ImageReference, HasDockersDefaults) {
  const auto full = [](const std::string& text) { return Reference::parse(text).text(); };
  EXPECT_EQ(full("docker://python"), "docker.io/library/python:latest");
  EXPECT_EQ(full("index.docker.io/team/app:V1"), "docker.io/team/app:V1");
  EXPECT_EQ(full("localhost:5000/app"), "localhost:5000/app:latest");
  EXPECT_EQ(full("ghcr.io/a/b:v1@" + kSomeDigest), "ghcr.io/a/b@" + kSomeDigest);
  for (const char* bad : {"a.io/../b", "a.io/B", "app:", "a/app:a/b", "app@sha256:12", "x@a.io/b"})
    EXPECT_THAT(error_of([&] { full(bad); }).what(), HasSubstr("not a valid image name")) << bad;
}

TEST(RegistryChallenge, AQuotedValueMayHoldCommasAndQuotes) {
  const Challenge challenge =
      Challenge::parse(R"(Bearer Realm="https://a.test/t?x=1", scope="a:pull,\"push",service=s)");
  EXPECT_EQ(challenge.scheme, "bearer");
  EXPECT_EQ(challenge.parameters,
            (std::map<std::string, std::string>{
                {"realm", "https://a.test/t?x=1"}, {"scope", "a:pull,\"push"}, {"service", "s"}}));
}

TEST(RegistryZone, FollowsTheAddressInAnyNotation) {
  const auto zone = [](const char* text) { return zone_of(IpNetwork::parse(text).value()); };
  EXPECT_EQ(zone("192.0.2.1"), Zone::internet);
  EXPECT_EQ(zone("2001:db8::1"), Zone::internet);
  EXPECT_EQ(zone("::ffff:10.1.2.3"), Zone::private_network);
  EXPECT_EQ(zone("fd12::1"), Zone::private_network);
  for (const char* own : {"127.0.0.2", "0.0.0.0", "::1", "::"})
    EXPECT_EQ(zone(own), Zone::loopback);
  EXPECT_EQ(zone("169.254.1.1"), Zone::link_local);
}

TEST(ImageIndex, LeadsToTheBaselineAmd64Image) {
  const auto entry = [](char digit, const char* architecture, const char* variant) {
    return json::object{
        {"digest", "sha256:" + std::string(64, digit)},
        {"size", 1},
        {"platform", {{"os", "linux"}, {"architecture", architecture}, {"variant", variant}}}};
  };
  const auto choose = [](const json::array& entries) {
    return choose_manifest(json::object{{"manifests", entries}},
                           [](const Blob& blob) { return json::object{{"name", blob.name}}; });
  };
  EXPECT_EQ(choose({entry('b', "arm64", "v8"), entry('c', "amd64", "v3"), entry('a', "amd64", "")}),
            (json::object{{"name", kSomeDigest}}));
  EXPECT_TRUE(error_of([&] { choose({entry('b', "arm64", "")}); }).has_reason("wrong_platform"));
  const json::value endless = json::object{{"manifests", json::array{entry('a', "amd64", "")}}};
  EXPECT_THAT(error_of([&] {
                choose_manifest(endless, [&](const Blob&) { return json::value(endless); });
              }).what(),
              HasSubstr("nested"));
}

class RegistrySettings : public testing::Test {
 protected:
  void put(const fs::path& name, std::string_view text) const {
    make_folder((etc_.path() / name).parent_path());
    write_file(etc_.path() / name, text);
  }

  std::vector<std::string> endpoints(const std::string& image) const {
    std::vector<std::string> found;
    for (const Endpoint& endpoint : endpoints_for(Reference::parse(image), etc_.path()))
      found.push_back(endpoint.reference.text() + (endpoint.is_insecure ? " insecure" : ""));
    return found;
  }

  TempFolder etc_;
};

TEST_F(RegistrySettings, TheMostExactEntryGivesMirrorsAndLocation) {
  put("containers/registries.conf", R"(
    [[registry]]
    location = "docker.io"
    mirror = [{location = "near.test/hub", insecure = true},
              {location = "far.test", pull-from-mirror = "digest-only"}]
    [[registry]]
    prefix = "docker.io/team"
    location = "own.test/moved"
    [[registry]]
    prefix = "*.bad.test"
    blocked = true)");
  put("containers/registries.conf.d/more.conf", "[registries.insecure]\nregistries = ['old.test']");
  EXPECT_THAT(endpoints("python:3"),
              ElementsAre("near.test/hub/library/python:3 insecure", "docker.io/library/python:3"));
  EXPECT_EQ(endpoints("python@" + kSomeDigest).size(), 3);
  EXPECT_THAT(endpoints("team/app"), ElementsAre("own.test/moved/app:latest"));
  EXPECT_EQ(endpoints("teams/app").back(), "docker.io/teams/app:latest");
  EXPECT_THAT(endpoints("old.test/app"), ElementsAre("old.test/app:latest insecure"));
  EXPECT_THAT(endpoints("localhost:1/app"), ElementsAre("localhost:1/app:latest insecure"));
  EXPECT_THAT(endpoints("localhost.test/app"), ElementsAre("localhost.test/app:latest"));
  EXPECT_THAT(error_of([&] { endpoints("a.bad.test:5000/app"); }).what(), HasSubstr("blocks"));
}

TEST_F(RegistrySettings, APolicyThatWantsMoreThanWeCheckRefuses) {
  put("containers/policy.json", R"({"default": [{"type": "reject"}], "transports": {"docker": {
    "a.test": [{"type": "insecureAcceptAnything"}], "a.test/signed": [{"type": "signedBy"}]}}})");
  const auto require = [&](const char* image) {
    require_accepted(Reference::parse(image), etc_.path());
  };
  require("a.test/app");
  EXPECT_THAT(error_of([&] { require("b.test/app"); }).what(), HasSubstr("rejects"));
  EXPECT_THAT(error_of([&] { require("a.test/signed/app"); }).what(), HasSubstr("a signature"));
}

TEST_F(RegistrySettings, CertificatesAreForOneRegistry) {
  put("containers/certs.d/a.test:5000/ca.crt", "own authority");
  put("docker/certs.d/a.test:5000/client.cert", "");
  const Certificates found = certificates_for("a.test:5000", etc_.path());
  EXPECT_THAT(found.authorities, HasSubstr("own authority"));
  EXPECT_EQ(found.client_key, etc_ / "docker/certs.d/a.test:5000/client.key");
  EXPECT_THAT(certificates_for("a.test", etc_.path()).authorities,
              testing::Not(HasSubstr("own authority")));
}

TEST(Decompress, ReadsEveryGzipMemberHoweverTheInputIsCut) {
  const TempFolder folder;
  std::string plain;
  for (const std::string& member :
       {std::string{"first"}, std::string{}, std::string(512 * kKiB, 'x'), std::string{"last"}}) {
    gzFile file = ::gzopen((folder / "gz").c_str(), "ab");
    ::gzwrite(file, member.data(), static_cast<unsigned>(member.size()));
    ::gzclose(file);
    plain += member;
  }
  const std::string packed = read_file(folder / "gz");
  const auto unpack = [](std::string_view rest, size_t size) {
    std::string out;
    const auto next = [&] {
      const std::string_view piece = rest.substr(0, size);
      rest.remove_prefix(piece.size());
      return piece;
    };
    decompress(next, [&](std::string_view piece) { out += piece; });
    return out;
  };
  for (const size_t size : {2, 3, 7, 25, 64, 100'000})
    EXPECT_TRUE(unpack(packed, size) == plain) << size;
  EXPECT_THAT(error_of([&] { unpack(packed.substr(0, packed.size() - 1), 64); }).what(),
              HasSubstr("cut short"));
  EXPECT_EQ(unpack("not compressed", 4), "not compressed");
  EXPECT_EQ(unpack("", 4), "");
}

}  // namespace
}  // namespace space::oci
