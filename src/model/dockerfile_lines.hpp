// The lexical level of a Dockerfile: parser directives, comments, continued lines and
// here-documents.
#pragma once

#include <string>
#include <vector>

namespace space::dockerfile {

struct HereDocument {
  std::string marker;  // The word that announces it, as written, such as <<-"EOF".
  std::string name;    // The delimiter, without quotes.
  std::string body;    // The lines before the delimiter, as written.
  bool strips_tabs = false;
  bool is_quoted = false;  // Variables in it are not expanded.

  // Returns `body`, without the tabs that start its lines if the marker asks for that.
  std::string content() const;
};

// One instruction, with its continued lines joined.
struct Line {
  size_t number = 0;
  std::string text;
  std::vector<HereDocument> documents;
  char escape = '\\';  // The file's `escape` directive may make it a backtick.
};

// Splits a Dockerfile into instructions. Drops comments and blank lines, even between continued
// lines.
std::vector<Line> split_lines(std::string_view text);

// Removes the first word from `text`, with the blanks around it, and returns it.
std::string_view take_word(std::string_view& text);

// Rewrites words whose escape character is `escape` into the syntax of model/words.hpp, where it is
// always the backslash.
std::string with_backslash_escapes(std::string_view text, char escape);

}  // namespace space::dockerfile
