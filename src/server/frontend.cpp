#include "server/frontend.hpp"

namespace space::server {

Task<> Frontend::run() {
  return finally(
      race(race(usage_sampler.run(), overview.export_gauges()),
           race(core.activity.run(), tokens.announce_revocations(installation.accounts))),
      both(processes.stop(), core.activity.flush()));
}

}  // namespace space::server
