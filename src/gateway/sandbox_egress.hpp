#pragma once

#include <set>

#include "gateway/cache/http_cache.hpp"
#include "gateway/egress_log.hpp"
#include "gateway/recording/player.hpp"
#include "gateway/recording/recorder.hpp"
#include "gateway/relay/link.hpp"
#include "gateway/resolutions.hpp"
#include "gateway/upstream_dialer.hpp"

namespace space::gateway {

// A rate limiter that allows `per_second` units each second, with bursts of one second's worth. A
// rate of 0 means no limit.
class TokenBucket {
 public:
  explicit TokenBucket(int64_t per_second) : per_second_(per_second) {}

  // Takes `amount` units. Returns how long the caller must wait, which is not positive if it need
  // not.
  Duration take(int64_t amount);

 private:
  int64_t per_second_;
  std::chrono::steady_clock::time_point spent_until_;
};

// The gateway's state for one sandbox: its rules and secrets, the DNS answers that it was given,
// its traffic log, and its cache and recording.
class SandboxEgress {
 public:
  SandboxEgress(UpstreamDialer& dialer, VerdictCounts& verdicts)
      : dialer_(dialer),
        verdicts_(verdicts),
        lookups_(dialer.settings().lookups_per_second),
        bandwidth_(dialer.settings().mib_per_second * kMiB) {}

  // What a configuration comes with. Any of it may be missing.
  struct Storage {
    Fd cache;
    Fd journal;
    int64_t journal_max_bytes = 0;
    std::shared_ptr<const RecordingIndex> replay;
    Fd progress;
  };
  // Replaces the configuration. If `config` is invalid, this throws and all traffic is denied.
  void configure(EgressConfig config, Storage storage);
  Notifier& rules_changed() { return rules_changed_; }

  UpstreamDialer& dialer() { return dialer_; }
  const EgressRules& rules() const { return rules_; }
  const PlatformPolicy& platform_policy();
  EgressDecision decide(const Flow& flow) { return rules_.decide(platform_policy(), flow); }
  const Secret* secret(const CredentialId& id) const;
  bool has_credential_rule(const std::string& host) const;
  // Returns the strings to redact from the responses of `host`.
  std::vector<std::string> secret_encodings(const std::string& host) const;
  // Returns the certificate to present to the guest when intercepting `host`, and its issuer.
  std::pair<const http::Certificate&, const http::Certificate&> certificates_for(
      const std::string& host);

  const std::shared_ptr<HttpCache>& cache() const { return cache_; }  // May be null.
  Recorder& recorder() { return recorder_; }
  // Null unless the sandbox replays a recording. Nothing of it may then leave the node.
  const std::shared_ptr<Player>& player() const { return player_; }

  Resolutions& resolutions() { return resolutions_; }
  Task<> throttle_lookup();
  // Returns true at most once a minute, for `look_up_allowed_names`.
  bool may_look_up_all();

  // Upstream connections that outlive the guest's, and save a later one its handshakes.
  IdleLinks& idle_links() { return idle_links_; }
  // Counts an upstream connection for HTTP for as long as the guard lives. Throws over the limit.
  Guard count_link();

  EgressLog& log() { return log_; }
  EgressLog::Entry log_decision(Protocol protocol, const std::string& name,
                                const EgressDecision& decision, const Flow* flow = nullptr);
  // Adds `bytes` to `total` unless that is null, and waits if the sandbox is over its bandwidth
  // limit.
  Task<> count_and_throttle(int64_t* total, size_t bytes);
  Report& counts() { return counts_; }
  Report report(bool with_log) const;

 private:
  void use_storage(const NetworkPolicy& policy, Storage storage);

  UpstreamDialer& dialer_;
  VerdictCounts& verdicts_;
  EgressRules rules_;
  std::map<std::string, Secret> secrets_;
  std::map<std::string, std::set<std::string>> encodings_by_host_;
  std::optional<http::Certificate> issuer_;
  std::map<std::string, http::Certificate> leaves_;
  Notifier rules_changed_;
  std::shared_ptr<HttpCache> cache_;
  Recorder recorder_;
  Progress progress_;
  std::shared_ptr<Player> player_;
  Resolutions resolutions_;
  Time looked_up_all_at_;
  TokenBucket lookups_;
  TokenBucket bandwidth_;
  int64_t link_count_ = 0;
  IdleLinks idle_links_{32};
  EgressLog log_;
  Report counts_;
};

}  // namespace space::gateway
