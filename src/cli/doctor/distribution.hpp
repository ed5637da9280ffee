#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"

namespace space::cli {

// The names of one package in each family of distributions. An empty one is that of Debian.
struct Package {
  std::string_view debian;
  std::string_view fedora;
  std::string_view arch;
  std::string_view suse;
};

// Knows the commands that install things on one Linux distribution.
class Distribution {
 public:
  // `os_release` is the text of /etc/os-release, and `modules` is /lib/modules/KERNEL.
  Distribution(std::string_view os_release, fs::path modules);
  static Distribution of_this_host();

  const std::string& name() const { return name_; }
  std::string kernel() const { return modules_.filename(); }

  std::string install(const Package& package) const;
  // Returns the command that makes a kernel module work, where it does not.
  std::string provide_module(std::string_view module) const;

 private:
  bool is_like(std::string_view id) const;

  std::string name_ = "an unknown distribution";
  std::string ids_;  // Its own id, and those of the distributions that it is made from.
  fs::path modules_;
};

}  // namespace space::cli
