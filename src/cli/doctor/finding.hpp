#pragma once

#include <functional>

#include "base/enums.hpp"
#include "base/json.hpp"

namespace space::cli {

// With `warn`, sandboxes run, but some feature or some engine does not work.
BOOST_DEFINE_FIXED_ENUM_CLASS(Verdict, uint8_t, ok, warn, fail)

// The outcome of one of the doctor's checks.
struct Finding {
  std::string check;
  Verdict verdict = Verdict::ok;
  std::string detail;
  std::string fix;  // A command that mends it on this host, if there is one.
};
BOOST_DESCRIBE_STRUCT(Finding, (), (check, verdict, detail, fix))

using ReportFinding = std::function<void(Finding)>;

}  // namespace space::cli
