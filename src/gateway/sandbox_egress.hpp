#pragma once

#include <deque>
#include <set>

#include "gateway/upstream_dialer.hpp"

namespace space::gateway {

// Lets an amount through each second, and a second's worth at once.
class TokenBucket {
 public:
  explicit TokenBucket(int64_t per_second) : per_second_(per_second) {}

  // How long the taker should wait.
  Duration take(int64_t amount);

 private:
  int64_t per_second_;
  std::chrono::steady_clock::time_point spent_until_;
};

// One sandbox, as the gateway knows it: its rules, what DNS has told it, and what it has done.
class SandboxEgress {
 public:
  using Entry = std::shared_ptr<LogEntry>;  // A connection goes on counting into it.

  SandboxEgress(UpstreamDialer& dialer, VerdictCounts& verdicts)
      : dialer_(dialer),
        verdicts_(verdicts),
        lookups_(dialer.settings().lookups_per_second),
        bandwidth_(dialer.settings().mib_per_second * kMiB) {}

  // If it cannot be read, this throws and the sandbox may reach nothing.
  void configure(EgressConfig config);
  Notifier& rules_changed() { return rules_changed_; }

  UpstreamDialer& dialer() { return dialer_; }
  const EgressRules& rules() const { return rules_; }
  EgressDecision decide(const Flow& flow) { return rules_.decide(dialer_.platform_policy(), flow); }
  const Secret* secret(const CredentialId& id) const;
  // What must not come back from a host.
  std::vector<std::string> secret_encodings(const std::string& host) const;
  // The certificate to show for a host, and its issuer.
  std::pair<const http::Certificate&, const http::Certificate&> certificates_for(
      const std::string& host);

  void remember_resolution(const std::string& name, const IpNetwork& address);
  std::vector<std::string> names_of(const IpNetwork& address) const;
  Task<> throttle_lookup();

  Entry log_decision(Protocol protocol, const std::string& name, const EgressDecision& decision,
                     const Flow* flow = nullptr);
  // Counts bytes into `total`, and waits if they are over the sandbox's bandwidth.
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
  // Programs keep answers far past their TTL, so a grant lasts until newer ones push it out.
  std::map<Resolution, uint64_t> resolutions_;
  std::map<uint64_t, Resolution> resolutions_by_age_;
  uint64_t resolution_count_ = 0;
  TokenBucket lookups_;
  TokenBucket bandwidth_;
  std::deque<Entry> log_;
  Report counts_;
};

}  // namespace space::gateway
