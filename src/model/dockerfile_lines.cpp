#include "model/dockerfile_lines.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "model/words.hpp"

namespace space::dockerfile {

namespace {

// Reads a text line by line, whether its lines end in LF, CRLF or CR.
class LineReader {
 public:
  explicit LineReader(std::string_view text)
      : rest_(text), ending_(text.find('\n') == std::string::npos ? '\r' : '\n') {}

  bool at_end() const { return rest_.empty(); }
  size_t number() const { return number_; }  // Of the line that was read last.

  std::string_view next() {
    const std::string_view line = rest_.substr(0, rest_.find(ending_));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++number_;
    return line.substr(0, line.find_last_not_of('\r') + 1);
  }

 private:
  std::string_view rest_;
  char ending_;
  size_t number_ = 0;
};

std::string_view without_leading_tabs(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of('\t'), line.size()));
}

// Returns the escape character. Directives are comments of the form "# NAME=VALUE" before all other
// lines. `syntax` and `check` choose and tune Docker's own parser, so they mean nothing here.
char read_directives(LineReader lines) {
  while (!lines.at_end()) {
    const std::string_view line = trim(lines.next());
    const size_t equals = line.find('=');
    if (!line.starts_with('#') || equals == std::string::npos) break;
    const std::string name = to_lower(trim(line.substr(1, equals - 1)));
    if (name == "syntax" || name == "check") continue;
    if (name != "escape") break;
    const std::string_view value = trim(line.substr(equals + 1));
    if (value == "`" || value == "\\") return value[0];
    throw Error(Code::invalid_argument, "Dockerfile line ", lines.number(),
                ": the escape character must be \\ or `, and not ", quote(value));
  }
  return '\\';
}

bool takes_here_documents(std::string_view text) {
  std::string keyword = to_lower(take_word(text));
  if (keyword == "onbuild") keyword = to_lower(take_word(text));
  return keyword == "run" || keyword == "copy" || keyword == "add";
}

// Parses a word such as <<EOF, 3<<-EOF or <<'EOF'. If the word ends before the delimiter, that is
// the next word.
std::optional<HereDocument> parse_marker(const std::string& word, std::string_view next_word) {
  std::string_view rest = word;
  rest.remove_prefix(std::min(rest.find_first_not_of("0123456789"), rest.size()));
  if (!rest.starts_with("<<")) return std::nullopt;
  HereDocument document{.marker = word, .strips_tabs = rest.starts_with("<<-")};
  rest.remove_prefix(document.strips_tabs ? 3 : 2);
  if (rest.empty()) rest = next_word;
  for (const char c : rest.substr(0, rest.find_first_of(";&|<>()"))) {
    const bool is_quote = c == '"' || c == '\'' || c == '\\';
    document.is_quoted |= is_quote;
    if (!is_quote) document.name += c;
  }
  return document.name.empty() ? std::nullopt : std::optional{document};
}

// Reads up to the document's delimiter. Returns false if there is none.
bool read_body(LineReader& lines, HereDocument& document) {
  while (!lines.at_end()) {
    const std::string_view line = lines.next();
    if ((document.strips_tabs ? without_leading_tabs(line) : line) == document.name) return true;
    document.body += cat(line, '\n');
  }
  return false;
}

void read_here_documents(LineReader& lines, Line& line) {
  const std::vector<std::string> words = split_words(line.text);
  bool is_arithmetic = false;  // Within $(( )), the operator << is a shift.
  for (size_t i = 0; i < words.size(); ++i) {
    is_arithmetic |= words[i].find("((") != std::string::npos;
    std::optional<HereDocument> document =
        is_arithmetic ? std::nullopt
                      : parse_marker(words[i], i + 1 < words.size() ? words[i + 1] : "");
    is_arithmetic &= words[i].find("))") == std::string::npos;
    if (!document) continue;
    if (!read_body(lines, *document))
      throw Error(Code::invalid_argument, "Dockerfile line ", line.number,
                  ": the here-document lacks its closing line ", quote(document->name));
    line.documents.push_back(std::move(*document));
  }
}

}  // namespace

std::string HereDocument::content() const {
  if (!strips_tabs) return body;
  std::string stripped;
  for (LineReader lines{body}; !lines.at_end();)
    stripped += cat(without_leading_tabs(lines.next()), '\n');
  return stripped;
}

std::vector<Line> split_lines(std::string_view text) {
  if (text.find('\0') != std::string::npos)
    throw Error(Code::invalid_argument,
                "the Dockerfile holds NUL bytes, as UTF-16 does: save it as UTF-8");
  LineReader reader{without_bom(text)};
  const char escape = read_directives(reader);
  std::vector<Line> lines;
  for (bool is_continued = false; !reader.at_end();) {
    std::string_view piece = reader.next();
    piece = piece.substr(0, piece.find_last_not_of(" \t") + 1);
    if (piece.empty() || trim(piece).starts_with('#')) continue;
    if (!is_continued) lines.push_back({.number = reader.number(), .escape = escape});
    is_continued = piece.ends_with(escape);
    Line& line = lines.back();
    line.text += piece.substr(0, piece.size() - (is_continued ? 1 : 0));
    if (!is_continued && takes_here_documents(line.text)) read_here_documents(reader, line);
  }
  return lines;
}

std::string_view take_word(std::string_view& text) {
  text = trim(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = trim(text.substr(word.size()));
  return word;
}

std::string with_backslash_escapes(std::string_view text, char escape) {
  if (escape == '\\') return std::string{text};
  std::string out;
  char open = '\0';
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const char next = at + 1 < text.size() ? text[at + 1] : '\0';
    if (open != '\'' && c == escape && next == escape) {
      out += text[++at];
    } else if (c == escape &&
               (open == '"' ? next == '"' || next == '$' : open == '\0' && next != 0)) {
      out += {'\\', text[++at]};
    } else if (open != '\'' && c == '\\') {
      out += "\\\\";
    } else {
      out += c;
      if (c == open || (open == '\0' && (c == '"' || c == '\''))) open = c == open ? '\0' : c;
    }
  }
  return out;
}

}  // namespace space::dockerfile
