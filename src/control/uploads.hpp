#pragma once

#include <functional>
#include <optional>

#include "base/async.hpp"
#include "base/files.hpp"
#include "model/ids.hpp"

namespace space::control {

// Archives that callers send ahead of a build: contexts and images. Each belongs to one
// organisation, and is kept for a day after its last use.
class Uploads {
 public:
  using Source = std::function<Task<std::string_view>()>;

  Uploads(fs::path folder, int64_t most_mib);

  // `name` is 64 hex digits. With `is_digest`, the bytes must have it as their SHA-256.
  Task<> put(OrgId org, std::string name, bool is_digest, Source source);
  // Counts as a use.
  std::optional<fs::path> find(const OrgId& org, const std::string& name) const;
  void collect() const;  // Blocks.

 private:
  fs::path file_of(const OrgId& org, const std::string& name) const;
  int64_t bytes_of(const OrgId& org) const;

  fs::path folder_;
  int64_t most_mib_;
};

}  // namespace space::control
