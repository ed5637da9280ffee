#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/data_dir.hpp"

namespace space::cli {
namespace {

std::string for_shell(std::string_view text) {
  if (is_alphanumeric_or(text, "/:._-")) return std::string{text};
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string{"'\\''"} : std::string(1, c);
  return quoted + '\'';
}

}  // namespace

Task<int> env(fs::path data_dir, Format format) {
  const Contact contact = Contact::load(data_dir);
  const Environment variables{{"SPACE_API_URL", contact.api_url},
                              {"SPACE_DATA_PLANE_URL", contact.data_plane_url},
                              {"SPACE_API_TOKEN", contact.token}};
  if (format == Format::json) {
    print(to_text(to_json(variables)));
  } else {
    for (const auto& [name, value] : variables) print("export ", name, '=', for_shell(value));
  }
  co_return 0;
}

}  // namespace space::cli
