#include "guest/glob.hpp"

#include "support.hpp"

namespace space::guest {
namespace {

TEST(Glob, CoversAsAGitignoreDoes) {
  for (const auto& [glob, path] : {std::pair{".git", "a/.git/index"},
                                   {"*.log", "a/b.log"},
                                   {"src/*.c", "src/a.c"},
                                   {"**/b/**", "a/b/c"},
                                   {"a/**/d", "a/d"},
                                   {"/a", "a/b"},
                                   {"?b*", "ab"}}) {
    EXPECT_TRUE(glob_covers(glob, path)) << glob << ' ' << path;
  }
  for (const auto& [glob, path] : {std::pair{".git", ".github"},
                                   {"src/*.c", "src/a/b.c"},
                                   {"/a", "b/a"},
                                   {"", "a"},
                                   {"a?", "a"}}) {
    EXPECT_FALSE(glob_covers(glob, path)) << glob << ' ' << path;
  }
}

}  // namespace
}  // namespace space::guest
