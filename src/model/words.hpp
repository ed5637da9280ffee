#pragma once

#include <vector>

#include "model/limits.hpp"

namespace space {

// Words as a Dockerfile has them: with quotes, backslashes and $VARIABLES.

// At the blanks outside quotes. The words stay as they were written.
std::vector<std::string> split_words(std::string_view text);

// Removes the quotes and fills in $NAME, ${NAME}, ${NAME:-WORD} and ${NAME:+WORD}. Throws if a
// quote or a brace is left open.
std::string expand(std::string_view word, const Environment& variables);

// A word that expands to exactly `text`, but for the characters of `unescaped`, which keep their
// meaning.
std::string literal(std::string_view text, std::string_view unescaped = {});

}  // namespace space
