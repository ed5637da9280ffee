#include "server/frontend.hpp"

namespace space::server {

Task<> Frontend::run() {
  return finally(
      race(race(race(usage_sampler.run(), overview.export_gauges()), core.history.run()),
           race(core.activity.run(), tokens.announce_revocations(installation.accounts))),
      both(processes.stop(), both(core.activity.flush(), core.history.flush())));
}

}  // namespace space::server
