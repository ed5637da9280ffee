#include "model/words.hpp"

#include <utility>

#include "base/error.hpp"

namespace space {

namespace {

class Expander {
 public:
  Expander(std::string_view word, const Environment& variables)
      : word_(word), rest_(word), variables_(variables) {}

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
    if (!is_braced || skip('}')) return value;
    const bool is_set = skip(':') ? !value.empty() : found != variables_.end();
    const bool is_default = skip('-');
    if (!is_default && !skip('+'))
      throw Error(Code::invalid_argument, quote(word_),
                  " is not supported: use ${NAME}, ${NAME:-WORD} or ${NAME:+WORD}");
    const std::string other = until('}', depth + 1);
    return is_set != is_default ? other : value;
  }

  std::string_view word_;
  std::string_view rest_;
  const Environment& variables_;
};

}  // namespace

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words(1);
  char open = '\0';
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (open == '\0' && (c == ' ' || c == '\t')) {
      if (!words.back().empty()) words.emplace_back();
      continue;
    }
    words.back() += c;
    if (c == '\\' && open != '\'' && at + 1 < text.size()) words.back() += text[++at];
    if (c == open) {
      open = '\0';
    } else if (open == '\0' && (c == '"' || c == '\'')) {
      open = c;
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::string expand(std::string_view word, const Environment& variables) {
  return Expander{word, variables}.until('\0');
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
