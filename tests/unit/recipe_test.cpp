#include "model/recipe.hpp"

#include <sys/stat.h>

#include "model/words.hpp"
#include "support.hpp"
#include "tar/file_mode.hpp"
#include "tar/patterns.hpp"
#include "tar/tar.hpp"

namespace space {

namespace {

TEST(Words, ExpandAsInADockerfile) {
  const Environment variables{{"A", "x y"}, {"EMPTY", ""}, {"P", "a/b.c/d.e"}};
  for (const auto& [word, expected] :
       Environment{{"$A/${A}", "x y/x y"},
                   {"'$A'", "$A"},
                   {R"("\$A $A")", "$A x y"},
                   {"${EMPTY:-d}${EMPTY-e}", "d"},
                   {"${A:+p}${NONE:+q}", "p"},
                   {"${NONE:-${A}}", "x y"},
                   {"${P#*/} ${P##*/}", "b.c/d.e d.e"},
                   {"${P%.*} ${P%%.*} ${P%z}", "a/b.c/d a/b a/b.c/d.e"},
                   {"${P/./-} ${P//.?/}", "a/b-c/d.e a/b/d"},
                   {"${A:?unset}", "x y"},
                   {"5$", "5$"}})
    EXPECT_EQ(expand(word, variables), expected) << word;
  for (const char* bad : {"'open", "${A", "${A^}", "${EMPTY:?}"})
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

std::vector<Instruction> instructions_of(const std::string& lines) {
  return parse_dockerfile("FROM a\n" + lines, {}, "", "context").back().instructions;
}

TEST(Dockerfile, TellsHereDocumentsFromOtherUsesOfTheirOperator) {
  for (const auto& [lines, command] :
       Environment{{"RUN <<-E\n\ta\n\n\t# b \\\n\tE", "a\n\n# b \\\n"},
                   {"RUN << 'E'\r\na\r\nE\r\n", "a\n"},
                   {"RUN cat 3<<A <<B>f\nB\nA\nB", "cat 3<<A <<B>f\nB\nA\nB"},
                   {"RUN echo $(( 1 << x )) '<<E' <<<y", "echo $(( 1 << x )) '<<E' <<<y"},
                   {"CMD cat <<E", "cat <<E"}}) {
    const std::vector<Instruction> parsed = instructions_of(lines);
    ASSERT_EQ(parsed.size(), 1) << lines;
    EXPECT_THAT(parsed[0].words, testing::ElementsAre(command));
  }
}

TEST(Dockerfile, NeedsItsContextOnlyForLocalFiles) {
  for (const char* lines : {"COPY a b", "RUN --mount=target=. x", "COPY <<E a b/\nE"})
    EXPECT_EQ(instructions_of(lines).at(0).upload, "context") << lines;
  for (const char* lines : {"COPY --from=x a b", "RUN --mount=from=x,target=. x", "COPY <<E b\nE",
                            "ADD https://a.test/b c", "RUN --mount=type=cache,target=. x"})
    EXPECT_EQ(instructions_of(lines).at(0).upload, "") << lines;
}

TEST(Dockerfile, NamesTheLineAndTheCauseOfARefusal) {
  for (const auto& [lines, cause] :
       Environment{{"RUN <<E\nnever closed", "closing line 'E'"},
                   {"RUN --mount=type=nfs,target=/x y", "'nfs'"},
                   {"RUN --mount=type=cache y", "needs a target"},
                   {"RUN --mount=type=tmpfs,target=/x,from=z y", "no option 'from'"},
                   {"RUN --mount=type=ssh,required y", "SSH agent"},
                   {"RUN --network=host y", "'host'"},
                   {"COPY --checksum=x a b", "flags of ADD"},
                   {"COPY a <<E\nE", "must be a source"},
                   {"HEALTHCHECK --interval=5 CMD x", "'5'"},
                   {"HEALTHCHECK x", "NONE, or CMD"},
                   {"ONBUILD FROM b", "cannot hold"}}) {
    const Error error = error_of([&text = lines] { instructions_of("RUN <<E\nE\n" + text); });
    EXPECT_THAT(error.what(),
                testing::AllOf(testing::HasSubstr("line 4"), testing::HasSubstr(cause)));
  }
}

TEST(Dockerfile, RefusesOnlyTheStagesThatAreBuilt) {
  for (const char* stage :
       {"FROM --platform=linux/arm64 a AS x", "FROM a AS x\nRUN --network=host y",
        "FROM a AS x\nRUN --mount=type=ssh,required y"}) {
    const auto parse = [&](const char* rest) {
      return parse_dockerfile(cat(stage, rest), {}, "", "");
    };
    EXPECT_EQ(parse("\nFROM b").size(), 2);
    for (const char* use : {"\nFROM x", "\nFROM b\nCOPY --from=x a b",
                            "\nFROM x AS y\nFROM b\nRUN --mount=from=y,target=/y z"})
      EXPECT_THAT(error_of([&] { parse(use); }).what(), testing::HasSubstr("Dockerfile line"));
  }
  EXPECT_EQ(instructions_of("ENV A=1\nARG B=${A:?}").size(), 2);
}

TEST(Dockerfile, AllItsWordsShareOneBudget) {
  const auto refusal = [](size_t size, const char* word) {
    std::string lines = cat("ARG A=", std::string(size, 'a'), "\nARG");
    for (int i = 0; i < 1000; ++i) lines += cat(" a", i, '=', word);
    return std::string{error_of([&] { instructions_of(lines); }).what()};
  };
  EXPECT_THAT(refusal(1000, "${U:+${A##*x}}"), testing::HasSubstr("edit too much text"));
  EXPECT_THAT(refusal(100'000, "${A///}"), testing::HasSubstr("edit too much text"));
  EXPECT_THAT(refusal(100'000, "$A"), testing::HasSubstr("64 MiB"));
}

TEST(HealthCheck, AllowsAsLongAsDockerTakesToGiveUp) {
  const auto timeout = [](const char* flags) {
    return instructions_of(cat("HEALTHCHECK ", flags, " CMD x"))
        .at(0)
        .health_check->startup_timeout_secs();
  };
  EXPECT_EQ(timeout(""), 90);
  EXPECT_EQ(timeout("--start-period=1m5s --interval=1.5s --retries=2"), 69);
  EXPECT_EQ(timeout("--interval=9999999999h"), 600);
}

TEST(FileMode, ChangesAsWithChmod) {
  EXPECT_EQ(tar::changed_permissions("0750", S_IFREG | 0644), 0750);
  EXPECT_EQ(tar::changed_permissions("u=rwX,go=rX", S_IFREG | 0600), 0644);
  EXPECT_EQ(tar::changed_permissions("u=rwX,go=rX", S_IFDIR | 0600), 0755);
  EXPECT_EQ(tar::changed_permissions("+x,g=u,o-rx+t,u+s", S_IFREG | 0644), 05770);
  for (const char* bad : {"99", "u", "u+q", "07555"})
    EXPECT_EQ(error_of([&] { tar::changed_permissions(bad, 0); }).code(), Code::invalid_argument);
}

TEST(Dockerfile, AnyTextIsParsedOrRejected) {
  for_all([](const std::string& text) {
    try {
      for (const char* keyword : {"RUN ", "ENV ", "COPY ", "ARG ", "FROM ",
                                  "RUN --mount=", "COPY <<", "HEALTHCHECK --interval="})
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
