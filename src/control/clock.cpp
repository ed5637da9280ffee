#include "control/clock.hpp"

namespace space::control {
namespace {

class RealClock final : public Clock {
 public:
  Time now() const override { return space::now(); }
  Task<> sleep_until(Time time) override { return space::sleep_for(time - now()); }
};

}  // namespace

Clock& real_clock() {
  static RealClock instance;
  return instance;
}

}  // namespace space::control
