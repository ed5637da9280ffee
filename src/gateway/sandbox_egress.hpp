#pragma once

#include <deque>
#include <set>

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
// and its traffic log.
class SandboxEgress {
 public:
  // Shared with the connection, which keeps updating its byte counts.
  using Entry = std::shared_ptr<LogEntry>;

  SandboxEgress(UpstreamDialer& dialer, VerdictCounts& verdicts)
      : dialer_(dialer),
        verdicts_(verdicts),
        lookups_(dialer.settings().lookups_per_second),
        bandwidth_(dialer.settings().mib_per_second * kMiB) {}

  // Replaces the configuration. If `config` is invalid, this throws and all traffic is denied.
  void configure(EgressConfig config);
  Notifier& rules_changed() { return rules_changed_; }

  UpstreamDialer& dialer() { return dialer_; }
  const EgressRules& rules() const { return rules_; }
  EgressDecision decide(const Flow& flow) { return rules_.decide(dialer_.platform_policy(), flow); }
  const Secret* secret(const CredentialId& id) const;
  // Returns the strings to redact from the responses of `host`.
  std::vector<std::string> secret_encodings(const std::string& host) const;
  // Returns the certificate to present to the guest when intercepting `host`, and its issuer.
  std::pair<const http::Certificate&, const http::Certificate&> certificates_for(
      const std::string& host);

  // Records that our DNS resolver gave the guest `address` for `name`.
  void remember_resolution(const std::string& name, const IpNetwork& address);
  // Returns the names for which the guest was given `address`.
  std::vector<std::string> names_of(const IpNetwork& address) const;
  Task<> throttle_lookup();

  Entry log_decision(Protocol protocol, const std::string& name, const EgressDecision& decision,
                     const Flow* flow = nullptr);
  // Adds `bytes` to `total`, and waits if the sandbox is over its bandwidth limit.
  Task<> count_and_throttle(int64_t& total, size_t bytes);
  Report& counts() { return counts_; }
  Report report(bool with_log) const;

 private:
  using Resolution = std::pair<IpNetwork, std::string>;

  UpstreamDialer& dialer_;
  VerdictCounts& verdicts_;
  EgressRules rules_;
  std::map<std::string, Secret> secrets_;
  std::map<std::string, std::set<std::string>> encodings_by_host_;
  std::optional<http::Certificate> issuer_;
  std::map<std::string, http::Certificate> leaves_;
  Notifier rules_changed_;
  // Programs cache DNS answers far beyond their TTL, so a resolution does not expire. It is kept
  // until newer ones evict it.
  std::map<Resolution, uint64_t> resolutions_;
  std::map<uint64_t, Resolution> resolutions_by_age_;
  uint64_t resolution_count_ = 0;
  TokenBucket lookups_;
  TokenBucket bandwidth_;
  std::deque<Entry> log_;
  Report counts_;
};

}  // namespace space::gateway
