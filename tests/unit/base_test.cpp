#include <sys/stat.h>

#include "base/crypto.hpp"
#include "base/json_file.hpp"
#include "base/sparse.hpp"
#include "base/subprocess.hpp"
#include "support.hpp"

namespace space {
namespace {

using testing::HasSubstr;

TEST(Duration, ParsesOnlyTheFormsThatTheApiAllows) {
  EXPECT_EQ(parse_duration("30s"), 30s);
  EXPECT_EQ(parse_duration("1.5m"), 90s);
  EXPECT_EQ(parse_duration("2d"), 48h);
  EXPECT_GT(parse_duration("999999999d"), 24h * 365 * 100);
  for (const char* bad : {"", "s", "30", "0s", "0.0s", "-1s", "1ms", "1e3s", ".5s", "1.s", "1.2.3s",
                          " 1s", "1S", "1000000000s"}) {
    EXPECT_EQ(parse_duration(bad), std::nullopt) << bad;
  }
}

TEST(Time, IsRfc3339) {
  EXPECT_EQ(format_time(Time{1'700'000'000s + 42us}), "2023-11-14T22:13:20.000042Z");
}

TEST(Time, IsReadWithAnyOffset) {
  EXPECT_EQ(parse_time("2023-11-14T22:13:20.000042Z"), Time{1'700'000'000s + 42us});
  EXPECT_EQ(parse_time("2023-11-15T00:13:20+02:00"), Time{1'700'000'000s});
  for (const char* bad : {"", "2023-11-14", "2023-11-14T22:13:20", "2023-11-14T22:13:20Z!"})
    EXPECT_EQ(parse_time(bad), std::nullopt) << bad;
}

TEST(Text, AnyBytesBecomeValidJson) {
  EXPECT_EQ(repair_utf8("a\xff\xc3\xa9\xed\xa0"), "a\ufffd\u00e9\ufffd\ufffd");
  for_all([](const std::string& bytes) {
    RC_ASSERT(parse_json(to_text(json::value(bytes)), "it").is_string());
  });
}

TEST(Json, ASyntaxErrorNamesItsLine) {
  try {
    parse_json("\xEF\xBB\xBF{\r\n  \"a\": 1,\r\n  b: 2\r\n}", "the file");
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "the file is not valid JSON: syntax error, at line 3, column 3");
  }
}

TEST(Base64, RoundTripsAndRefusesLooseForms) {
  for_all([](const std::string& bytes) {
    std::string text;
    append_base64(text, bytes);
    RC_ASSERT(from_base64(text) == bytes);
  });
  for (const char* bad : {"A", "AA", "A===", "====", "AA=A", " AAA", "AA-_"})
    EXPECT_EQ(from_base64(bad), std::nullopt) << bad;
}

TEST(Password, IsSaltedAndChecked) {
  const std::string hash = hash_password("secret");
  EXPECT_NE(hash, hash_password("secret"));
  EXPECT_TRUE(password_matches("secret", hash));
  EXPECT_FALSE(password_matches("Secret", hash));
  EXPECT_FALSE(password_matches("", ""));
}

TEST(Files, ACloneKeepsTheDataAndTheHoles) {
  const TempFolder folder;
  const Fd file = open_file(folder / "sparse", O_WRONLY | O_CREAT);
  ASSERT_EQ(::pwrite(file.get(), "middle", 6, 8 * kMiB), 6);
  ASSERT_EQ(::ftruncate(file.get(), 16 * kMiB), 0);
  clone_file(folder / "sparse", folder / "copy");
  EXPECT_TRUE(read_file(folder / "copy") == read_file(folder / "sparse"));
  struct stat info{};
  ASSERT_EQ(::stat((folder / "copy").c_str(), &info), 0);
  EXPECT_LT(info.st_blocks * 512, 4 * kMiB);
}

struct Note {
  int format = 1;
  std::string text;
  int added_later = 7;
};
BOOST_DESCRIBE_STRUCT(Note, (), (format, text, added_later))

TEST(JsonFile, OpensOlderRecordsAndRefusesNewerOnes) {
  const TempFolder folder;
  write_file(folder / "note", "\xef\xbb\xbf{\"format\": 1, \"text\": \"old\"}\r\n");
  const Note note = load_json_file<Note>(folder / "note").value_or(Note{});
  EXPECT_EQ(note.text, "old");
  EXPECT_EQ(note.added_later, 7);
  write_file(folder / "note", R"({"format": 2})");
  EXPECT_THAT(error_of([&] { load_json_file<Note>(folder / "note"); }).what(),
              HasSubstr("newer SPACE"));
}

TEST(Subprocess, ReportsOutputFailuresAndTimeouts) {
  EXPECT_EQ(run_tool({"echo", "hi"}), "hi\n");
  EXPECT_THAT(error_of([] { run_tool({"sh", "-c", "echo why >&2; exit 1"}); }).what(),
              HasSubstr("why"));
  EXPECT_EQ(error_of([] { run_tool({"no-such-program"}); }).system_errno(), ENOENT);
  EXPECT_EQ(error_of([] { run_tool({"sleep", "1000"}, 1ms); }).code(), Code::deadline);
}

}  // namespace
}  // namespace space
