#pragma once

#include <vector>

#include "model/build_budget.hpp"

namespace space {

// Splitting and expansion of words as a Dockerfile does it: with quotes, backslashes and
// $VARIABLES.

// Returns `text` up to its first space or tab outside quotes.
std::string_view first_word(std::string_view text);
// Splits `text` at spaces and tabs outside quotes. The words keep their quotes and escapes.
std::vector<std::string> split_words(std::string_view text);

// Removes quotes and escapes, and substitutes $NAME and ${NAME}. The braces may also hold one of
// the shell's operators :- - :+ + :? ? # ## % %% / and //. Throws if a quote or a brace is not
// closed, or if `budget` runs out. The error of the operator ? has the reason "unset".
std::string expand(std::string_view word, const Environment& variables, BuildBudget& budget);
// Expands a word that shares its budget with no other.
std::string expand(std::string_view word, const Environment& variables);
// Substitutes the variables in a here-document, where quotes are ordinary characters.
std::string expand_document(std::string_view text, const Environment& variables,
                            BuildBudget& budget);

// Escapes `text` so that `expand` returns it unchanged. The characters listed in `unescaped` are
// not escaped, and keep their special meaning.
std::string literal(std::string_view text, std::string_view unescaped = {});

}  // namespace space
