#include "tar/file_mode.hpp"

#include <sys/stat.h>

#include <map>
#include <optional>

#include "base/error.hpp"

namespace space::tar {

namespace {

using BitsByLetter = std::map<char, mode_t>;

// Removes from the start of `text` the letters that `table` knows, and returns their bits together.
mode_t take_bits(std::string_view& text, const BitsByLetter& table) {
  mode_t bits = 0;
  for (; !text.empty() && table.contains(text[0]); text.remove_prefix(1)) bits |= table.at(text[0]);
  return bits;
}

// Applies one clause such as go-w or u+r-x. Returns nullopt if it is malformed.
std::optional<mode_t> apply_clause(std::string_view clause, mode_t mode) {
  constexpr mode_t kEveryone = 0111;  // Multiplying by it repeats three bits for each class.
  mode_t classes = take_bits(clause, {{'u', 04700}, {'g', 02070}, {'o', 01007}, {'a', ALLPERMS}});
  if (classes == 0) classes = ALLPERMS;
  do {
    if (clause.find_first_of("+-=") != 0) return std::nullopt;
    const char operation = clause[0];
    clause.remove_prefix(1);
    const BitsByLetter permissions{{'r', 0444},
                                   {'w', 0222},
                                   {'x', 0111},
                                   {'X', S_ISDIR(mode) || (mode & 0111) != 0 ? 0111 : 0},
                                   {'s', S_ISUID | S_ISGID},
                                   {'t', S_ISVTX},
                                   {'u', (mode >> 6 & 7) * kEveryone},
                                   {'g', (mode >> 3 & 7) * kEveryone},
                                   {'o', (mode & 7) * kEveryone}};
    const mode_t bits = take_bits(clause, permissions) & classes;
    if (operation == '=') mode &= ~classes;
    mode = operation == '-' ? mode & ~bits : mode | bits;
  } while (!clause.empty());
  return mode;
}

}  // namespace

mode_t changed_permissions(std::string_view change, mode_t current) {
  if (!change.empty() && change.size() <= 4 &&
      change.find_first_not_of("01234567") == std::string_view::npos)
    return std::stoi(std::string{change}, nullptr, 8);
  for (const std::string_view clause : split(change, ',')) {
    const std::optional<mode_t> changed = apply_clause(clause, current);
    if (!changed)
      throw Error(Code::invalid_argument, "the mode ", quote(change),
                  " is not an octal number such as 755, or a change such as u+x");
    current = *changed;
  }
  return current & ALLPERMS;
}

}  // namespace space::tar
