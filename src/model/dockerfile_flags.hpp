// The flags of a Dockerfile's instructions, and the values that have a syntax of their own.
#pragma once

#include <map>

#include "model/build_budget.hpp"
#include "model/recipe.hpp"

namespace space::dockerfile {

// The flags that start an instruction's arguments. Their values still have to go through `expand`.
class Flags {
 public:
  // Removes the flags from the start of `text`. Throws if one is not in `known`.
  Flags(std::string_view& text, std::initializer_list<std::string_view> known, char escape);

  bool has(const std::string& name) const { return values_.contains(name); }
  std::vector<std::string> all(const std::string& name) const;
  // Returns the flag's last value, or "" if it is absent.
  std::string value(const std::string& name) const;
  // Returns the value of a flag such as --parents or --parents=false.
  bool is_on(const std::string& name) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

// Parses the value of RUN --mount, with `variables` for the options that cannot wait until the
// build runs. Only the name of its `from` is filled in.
RunMount parse_mount(std::string_view text, const Environment& variables, BuildBudget& budget);

// Returns a health check with the times that the flags of HEALTHCHECK give, and no command.
HealthCheck parse_health_flags(std::string_view& text);

}  // namespace space::dockerfile
