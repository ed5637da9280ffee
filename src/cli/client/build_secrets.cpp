#include "cli/client/build_secrets.hpp"

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "model/limits.hpp"

namespace space::cli {

namespace {

// The error does not quote the flag, in case the user has put the secret itself there.
Environment parse_secret_flag(std::string_view flag) {
  Environment options{{"type", ""}, {"id", ""}, {"src", ""}, {"env", ""}};
  bool is_valid = true;
  for (const std::string_view option : split(flag, ',')) {
    const size_t equals = option.find('=');
    const std::string name = to_lower(option.substr(0, equals));
    const auto found = options.find(name == "source" ? "src" : name);
    is_valid &= equals != std::string_view::npos && found != options.end();
    if (is_valid) found->second = option.substr(equals + 1);
  }
  const std::string& type = options["type"];
  if (!is_valid || options["id"].empty() || !(type.empty() || type == "file" || type == "env"))
    throw Error(Code::invalid_argument, "--secret takes id=ID,src=FILE or id=ID,env=VARIABLE");
  return options;
}

std::string read_build_secret(Environment options) {
  const std::string& id = options["id"];
  const std::string& source = options["src"].empty() ? id : options["src"];
  const bool is_bare = options["type"].empty() && options["src"].empty();
  if (options["env"].empty() && options["type"] != "env" &&
      !(is_bare && std::getenv(id.c_str()) != nullptr))
    return read_file(source);
  const std::string& variable = options["env"].empty() ? source : options["env"];
  if (const char* value = std::getenv(variable.c_str())) return value;
  throw Error(Code::invalid_argument, "the secret ", quote(id), " needs the variable ",
              quote(variable), ", which is not set");
}

}  // namespace

json::object read_build_secrets(const std::vector<std::string>& flags) {
  json::object secrets;
  for (const std::string& flag : flags) {
    const Environment options = parse_secret_flag(flag);
    std::string encoded;
    append_base64(encoded, read_build_secret(options));
    secrets[options.at("id")] = encoded;
  }
  return secrets;
}

}  // namespace space::cli
