#include "model/recipe.hpp"

#include "model/words.hpp"
#include "support.hpp"
#include "tar/patterns.hpp"
#include "tar/tar.hpp"

namespace space {

namespace {

TEST(Words, ExpandAsInADockerfile) {
  const Environment variables{{"A", "x y"}, {"EMPTY", ""}};
  for (const auto& [word, expected] : Environment{{"$A/${A}", "x y/x y"},
                                                  {"'$A'", "$A"},
                                                  {R"("\$A $A")", "$A x y"},
                                                  {"${EMPTY:-d}${EMPTY-e}", "d"},
                                                  {"${A:+p}${NONE:+q}", "p"},
                                                  {"${NONE:-${A}}", "x y"},
                                                  {"5$", "5$"}})
    EXPECT_EQ(expand(word, variables), expected) << word;
  for (const char* bad : {"'open", "${A", "${A%x}"})
    EXPECT_EQ(error_of([&] { expand(bad, variables); }).code(), Code::invalid_argument) << bad;
  EXPECT_THAT(split_words(R"( a="b c"  d\ e 'f g')"),
              testing::ElementsAre(R"(a="b c")", R"(d\ e)", "'f g'"));
}

TEST(Words, ALiteralExpandsToItself) {
  for_all([](std::string text) {
    std::erase(text, '\0');
    RC_ASSERT(expand(literal(text), {{"a", "b"}}) == text);
  });
}

TEST(Dockerfile, EndsAtItsTargetAndKnowsItsStages) {
  const auto stages = parse_dockerfile(
      "ARG V=1\nFROM a:$V AS One\nFROM one AS two\nCOPY --from=0 x y\nRUN [ -e x ]\nFROM b",
      {{"V", "2"}}, "TWO", "");
  ASSERT_EQ(stages.size(), 2);
  EXPECT_EQ(stages[0].base.name, "docker://a:2");
  EXPECT_EQ(stages[1].base.kind, BaseImage::Kind::stage);
  EXPECT_EQ(stages[1].instructions.at(0).from->kind, BaseImage::Kind::stage);
  EXPECT_TRUE(stages[1].instructions.at(1).in_shell);
}

TEST(Dockerfile, AnyTextIsParsedOrRejected) {
  for_all([](const std::string& text) {
    try {
      for (const char* keyword : {"RUN ", "ENV ", "COPY ", "ARG ", "FROM "})
        RC_ASSERT(!parse_dockerfile(cat("FROM a\n", keyword, text), {}, "", "").empty());
    } catch (const Error& error) {
      RC_ASSERT(error.code() == Code::invalid_argument);
    }
  });
}

TEST(RegistryOf, IsTheFirstPartOnlyIfThatLooksLikeAHost) {
  for (const auto& [image, host] : Environment{{"python:3.13", "docker.io"},
                                               {"team/app", "docker.io"},
                                               {"localhost/app", "localhost"},
                                               {"Reg.test:5000/a/b", "reg.test:5000"}})
    EXPECT_EQ(registry_of(registry_source(image)), host);
}

TEST(Dockerignore, IsAnchoredAndTheLastRuleWins) {
  const tar::DockerIgnore ignored{"*.md\n!README.md\n/build/\n**/cache\n# note\ntemp[0-9]"};
  for (const char* path : {"a.md", "build/x/y", "cache", "a/b/cache/c", "temp1"})
    EXPECT_TRUE(ignored.covers(path)) << path;
  for (const char* path : {"README.md", "docs/a.md", "src/build", "tempo", "# note"})
    EXPECT_FALSE(ignored.covers(path)) << path;
}

TEST(Tar, NamesStayInsideTheirRoot) {
  EXPECT_EQ(tar::clean_name("/./a//b/../c/"), "a/c");
  EXPECT_THAT(error_of([] { tar::clean_name("a/../../b"); }).what(),
              testing::HasSubstr("a/../../b"));
}

}  // namespace

}  // namespace space
