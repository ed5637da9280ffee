#include "blobs/aws_keys.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"

namespace space::blobs {
namespace {

constexpr Duration kRenewAhead = 10min;
constexpr Duration kPauseAfterFailure = 5s;
// Keys in a file have no known expiry, but another program may replace them.
constexpr Duration kRereadInterval = 1min;

// A source may go on giving out the same keys until shortly before they expire. It is then asked
// again whenever half of the time left has passed, and at most once a second.
Time time_to_renew(const AwsKeys& keys) {
  const Time fetched = now();
  if (!keys.expiry) return fetched + kRereadInterval;
  const Duration left = *keys.expiry - fetched;
  return fetched + std::max<Duration>({left - kRenewAhead, left / 2, 1s});
}

void require_usable(const AwsKeys& keys) {
  if (keys.access_key.empty() || keys.secret_key.empty())
    throw Error(Code::unavailable, "the access key or the secret key is missing");
  if (has_control_characters(keys.access_key + keys.session_token))
    throw Error(Code::unavailable, "the access key or the session token has a control character");
}

}  // namespace

AwsKeys KeyCache::get() {
  std::unique_lock lock{mutex_};
  if (now() >= renew_at_) renew(lock);
  if (!keys_) throw Error(Code::unavailable, problem_);
  return *keys_;
}

void KeyCache::report_refused(const AwsKeys& keys) {
  const std::scoped_lock lock{mutex_};
  if (keys_ != keys) return;
  keys_.reset();
  if (problem_.empty()) renew_at_ = {};
}

void KeyCache::renew(std::unique_lock<std::mutex>& lock) {
  renew_at_ = now() + kPauseAfterFailure;
  // While there are keys, the other threads go on with them instead of waiting for a slow source.
  if (keys_) lock.unlock();
  AwsKeys fresh;
  std::string problem;
  try {
    fresh = source_.fetch();
    require_usable(fresh);
  } catch (const Error& error) {
    problem = cat("no AWS keys from ", source_.name, ": ", error.what());
  }
  if (!lock.owns_lock()) lock.lock();

  if (keys_ && !problem.empty() && problem != problem_) log::warn(problem, "; using the old ones");
  problem_ = std::move(problem);
  renew_at_ = problem_.empty() ? time_to_renew(fresh) : now() + kPauseAfterFailure;
  if (problem_.empty()) keys_ = std::move(fresh);
}

}  // namespace space::blobs
