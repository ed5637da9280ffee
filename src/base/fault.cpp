#include "base/fault.hpp"

#include <csignal>
#include <cstdlib>

#include "base/log.hpp"

namespace space {

void fault_point(std::string_view name) {
  static const char* const armed = std::getenv("SPACE_FAULT_POINT");
  if (armed == nullptr) return;
  if (name == armed || std::string_view{armed} == "list") log::info("fault point ", name);
  if (name == armed) (void)std::raise(SIGKILL);
}

}  // namespace space
