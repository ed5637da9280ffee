#pragma once

#include <vector>

#include "model/limits.hpp"

namespace space {

// Splitting and expansion of words as a Dockerfile does it: with quotes, backslashes and
// $VARIABLES.

// Splits `text` at spaces and tabs outside quotes. The words keep their quotes and escapes.
std::vector<std::string> split_words(std::string_view text);

// Removes quotes and escapes, and substitutes $NAME, ${NAME}, ${NAME:-WORD} and ${NAME:+WORD}.
// Throws if a quote or a brace is not closed.
std::string expand(std::string_view word, const Environment& variables);

// Escapes `text` so that `expand` returns it unchanged. The characters listed in `unescaped` are
// not escaped, and keep their special meaning.
std::string literal(std::string_view text, std::string_view unescaped = {});

}  // namespace space
