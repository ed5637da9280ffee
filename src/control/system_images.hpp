#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/async.hpp"
#include "worker/images.hpp"

namespace space::control {

// The templates that all organisations share. Their recipes are ours and run on the host, with its
// own package settings, from the copy that `scripts/setup` has put in the system folder.
class SystemImages {
 public:
  using Show = std::function<void(std::string_view)>;

  explicit SystemImages(fs::path system_dir) : system_dir_(std::move(system_dir)) {}

  // The proper name, if this is one of ours or an alias of one.
  static std::optional<std::string> own_name(std::string_view name);

  // Without building it.
  Task<std::optional<Release>> find(std::string name) const;
  std::optional<Release> find_blocking(const std::string& name) const;
  Task<std::vector<Release>> list() const;
  // Builds it, unless it has been built from the present recipe and `force` is off.
  Task<Release> build(std::string name, bool force, Show show = {});

 private:
  fs::path system_dir_;
  Semaphore turn_{1};
};

}  // namespace space::control
