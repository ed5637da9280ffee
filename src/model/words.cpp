#include "model/words.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/glob.hpp"

namespace space {

namespace {

// Returns the length of the shortest or longest start or end of `value` that matches `pattern`.
std::optional<size_t> match_length(std::string_view pattern, std::string_view value, bool at_end,
                                   bool is_longest) {
  for (size_t i = 0; i <= value.size(); ++i) {
    const size_t length = is_longest ? value.size() - i : i;
    if (glob_matches_name(pattern, value.substr(at_end ? value.size() - length : 0, length)))
      return length;
  }
  return std::nullopt;
}

std::string replace_matches(std::string_view value, std::string_view pattern,
                            std::string_view replacement, bool replaces_all) {
  std::string out;
  while (!value.empty()) {
    // The first test spares the search for the longest match where none starts.
    const size_t length = glob_matches_name(cat(pattern, '*'), value)
                              ? match_length(pattern, value, false, true).value()
                              : 0;
    out += length == 0 ? value.substr(0, 1) : replacement;
    value.remove_prefix(std::max<size_t>(length, 1));
    if (length > 0 && !replaces_all) break;
  }
  return cat(out, value);
}

class Expander {
 public:
  Expander(std::string_view word, const Environment& variables, BuildBudget& budget)
      : word_(word), rest_(word), variables_(variables), budget_(budget) {
    budget_.spend_bytes(word.size());
  }

  // Expands the input up to the character `end`, and consumes `end` too. If `end` is NUL, expands
  // the rest of the word.
  std::string until(char end, int depth = 0) {
    constexpr int kMaxDepth = 32;
    constexpr size_t kMaxBytes = size_t{256} * 1024;
    std::string out;
    while (!rest_.empty()) {
      if (depth > kMaxDepth || out.size() > kMaxBytes)
        throw Error(Code::invalid_argument, quote(word_), " nests too deeply or grows too long");
      const char c = next();
      if (c == end) return out;
      if (end == '\'') {
        out += c;
      } else if (c == '\\' && !rest_.empty() && (end != '"' || rest_.find_first_of("\"$\\") == 0)) {
        out += next();
      } else if (c == '$') {
        out += variable(depth);
      } else {
        out += end != '"' && (c == '"' || c == '\'') ? until(c, depth + 1) : std::string(1, c);
      }
    }
    if (end != '\0') throw Error(Code::invalid_argument, quote(word_), " lacks its closing ", end);
    return out;
  }

  std::string document() {
    constexpr size_t kMaxBytes = size_t{16} << 20;
    std::string out;
    while (!rest_.empty()) {
      if (out.size() > kMaxBytes)
        throw Error(Code::invalid_argument, "the here-document grows beyond 16 MiB");
      const char c = next();
      if (c == '$') {
        out += variable(0);
      } else if (c != '\\' || !skip('\n')) {
        out += c == '\\' && rest_.find_first_of("$\\`") == 0 ? next() : c;
      }
    }
    return out;
  }

 private:
  char next() { return std::exchange(rest_, rest_.substr(1))[0]; }
  bool skip(char c) { return rest_.starts_with(c) && next() == c; }

  std::string variable(int depth) {
    const bool is_braced = skip('{');
    std::string name;
    while (!rest_.empty() && is_alphanumeric_or(rest_.substr(0, 1), "_")) name += next();
    if (name.empty() && !is_braced) return "$";
    const auto found = variables_.find(name);
    std::string value = found == variables_.end() ? "" : found->second;
    budget_.spend_bytes(value.size());
    if (!is_braced || skip('}')) return value;
    if (rest_.find_first_of("#%/") == 0) return edit(value, depth);
    const bool is_set = skip(':') ? !value.empty() : found != variables_.end();
    if (rest_.find_first_of("-+?") != 0)
      throw Error(Code::invalid_argument, quote(word_), " has a ${", name,
                  " that is followed by none of } :- :+ :? # % and /");
    const char operation = next();
    const std::string other = until('}', depth + 1);
    if (operation == '?' && !is_set)
      throw Error(Code::invalid_argument, name, ": ", other.empty() ? "it must be set" : other)
          .with("reason", "unset");
    return operation != '?' && is_set == (operation == '+') ? other : value;
  }

  // Applies one of the operators # ## % %% / and // to a variable's value.
  std::string edit(const std::string& value, int depth) {
    const char operation = next();
    const bool is_doubled = skip(operation);
    const std::string pattern = until(operation == '/' ? '/' : '}', depth + 1);
    const std::string replacement = operation == '/' ? until('}', depth + 1) : "";
    const auto size = static_cast<double>(value.size());
    // The pattern is tried on many parts of the value, which takes time even if it is empty.
    budget_.spend_match_steps(size * size *
                              static_cast<double>(1 + pattern.size() + replacement.size()));
    if (operation == '/') return replace_matches(value, pattern, replacement, is_doubled);
    const size_t length = match_length(pattern, value, operation == '%', is_doubled).value_or(0);
    return value.substr(operation == '#' ? length : 0, value.size() - length);
  }

  std::string_view word_;
  std::string_view rest_;
  const Environment& variables_;
  BuildBudget& budget_;
};

}  // namespace

std::string_view first_word(std::string_view text) {
  char open = '\0';
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (open == '\0' && (c == ' ' || c == '\t')) return text.substr(0, at);
    if (c == '\\' && open != '\'') ++at;
    if (c == open) {
      open = '\0';
    } else if (open == '\0' && (c == '"' || c == '\'')) {
      open = c;
    }
  }
  return text;
}

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  while (!text.empty()) {
    const std::string_view word = first_word(text);
    if (!word.empty()) words.emplace_back(word);
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  return words;
}

std::string expand_document(std::string_view text, const Environment& variables,
                            BuildBudget& budget) {
  return Expander{text, variables, budget}.document();
}

std::string expand(std::string_view word, const Environment& variables, BuildBudget& budget) {
  return Expander{word, variables, budget}.until('\0');
}

std::string expand(std::string_view word, const Environment& variables) {
  BuildBudget budget;
  return expand(word, variables, budget);
}

std::string literal(std::string_view text, std::string_view unescaped) {
  std::string word;
  for (const char c : text) {
    if (std::string_view{"\\$\"'"}.find(c) != std::string::npos &&
        unescaped.find(c) == std::string::npos)
      word += '\\';
    word += c;
  }
  return word;
}

}  // namespace space
