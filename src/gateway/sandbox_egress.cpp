#include "gateway/sandbox_egress.hpp"

#include "gateway/relay/secret_redactor.hpp"

namespace space::gateway {
namespace {

constexpr size_t kMaxLeaves = 128;

}  // namespace

Duration TokenBucket::take(int64_t amount) {
  if (per_second_ == 0) return {};
  const auto time = std::chrono::steady_clock::now();
  spent_until_ = std::max(spent_until_, time - 1s) +
                 std::chrono::nanoseconds{amount * 1'000'000'000 / per_second_};
  return std::chrono::duration_cast<Duration>(spent_until_ - time);
}

void SandboxEgress::configure(EgressConfig config, Storage storage) {
  rules_ = {};
  // The waiting connections wake on a later turn of the loop, and so see the new rules.
  rules_changed_.notify_all();
  secrets_ = std::move(config.secrets);
  encodings_by_host_.clear();
  idle_links_.clear();
  leaves_.clear();
  issuer_.reset();
  if (!config.issuer_pem.empty()) issuer_ = http::Certificate::from_pem(config.issuer_pem);
  EgressRules rules;
  for (const Field& item : Field{config.firewall, "firewall"}.items_if_any())
    rules.firewall.push_back(Destination::parse(item));
  if (!config.policy.is_null()) rules.policy = NetworkPolicy::of(config.policy);
  for (const CredentialRule& rule : rules.policy.credential_rules) {
    for (const auto& [header, id] : rule.headers) {
      const Secret* known = secret(id);
      if (known == nullptr || known->text.empty()) continue;
      for (const std::string& form : encodings_of(known->text, known->header_value))
        encodings_by_host_[rule.host].insert(form);
      for (const std::string& part : known->parts) {
        for (const std::string& form : encodings_of(part, part))
          encodings_by_host_[rule.host].insert(form);
      }
    }
  }
  use_storage(rules.policy, std::move(storage));
  rules_ = std::move(rules);
}

void SandboxEgress::use_storage(const NetworkPolicy& policy, Storage storage) {
  if (policy.record.empty() == static_cast<bool>(storage.journal) ||
      policy.replay.empty() == (storage.replay != nullptr))
    throw Error(Code::internal, "the gateway was not given the sandbox's recording");
  cache_ = storage.cache ? std::make_shared<HttpCache>(std::move(storage.cache), dialer_.settings())
                         : nullptr;
  recorder_.use(policy.record, std::move(storage.journal), storage.journal_max_bytes);
  if (storage.progress) progress_.open(std::move(storage.progress));
  player_ =
      storage.replay ? std::make_shared<Player>(std::move(storage.replay), progress_) : nullptr;
  if (!player_) progress_.close();
}

// A recording may have been made where a private mirror was open, and a replay dials nothing.
const PlatformPolicy& SandboxEgress::platform_policy() {
  static const PlatformPolicy for_replay{.opened = {IpNetwork::parse("0.0.0.0/0").value()}};
  return player_ ? for_replay : dialer_.platform_policy();
}

bool SandboxEgress::has_credential_rule(const std::string& host) const {
  return std::ranges::count(rules_.policy.credential_rules, host, &CredentialRule::host) > 0;
}

std::vector<std::string> SandboxEgress::secret_encodings(const std::string& host) const {
  const auto found = encodings_by_host_.find(host);
  if (found == encodings_by_host_.end()) return {};
  return {found->second.begin(), found->second.end()};
}

Task<> SandboxEgress::throttle_lookup() {
  if (const Duration delay = lookups_.take(1); delay > 0s) co_await sleep_for(delay);
}

const Secret* SandboxEgress::secret(const CredentialId& id) const {
  const auto found = secrets_.find(id.str());
  return found == secrets_.end() ? nullptr : &found->second;
}

std::pair<const http::Certificate&, const http::Certificate&> SandboxEgress::certificates_for(
    const std::string& host) {
  if (!issuer_) throw Error(Code::unavailable, "the sandbox has no certificate to intercept with");
  if (!leaves_.contains(host)) {
    if (leaves_.size() >= kMaxLeaves) leaves_.clear();
    leaves_.emplace(host, issuer_->issue_leaf(host));
  }
  return {leaves_.at(host), *issuer_};
}

bool SandboxEgress::may_look_up_all() {
  if (now() - looked_up_all_at_ < 1min) return false;
  looked_up_all_at_ = now();
  return true;
}

// One HTTP/2 connection of the guest may need many connections to a site that has only HTTP/1.
Guard SandboxEgress::count_link() {
  const int64_t limit = 2 * dialer_.settings().connections;
  if (link_count_ >= limit) idle_links_.clear();
  if (link_count_ >= limit)
    throw Error(Code::rate_limited, "the sandbox has ", limit, " connections to sites already");
  ++link_count_;
  return Guard{[this] { --link_count_; }};
}

EgressLog::Entry SandboxEgress::log_decision(Protocol protocol, const std::string& name,
                                             const EgressDecision& decision, const Flow* flow) {
  LogEntry entry{.time = now(),
                 .protocol = protocol,
                 .name = name,
                 .allowed = decision.allowed,
                 .rule = decision.rule,
                 .remedy = decision.remedy};
  if (flow != nullptr) {
    entry.address = flow->address.address();
    entry.port = flow->port;
    if (!decision.allowed) ++counts_.denied_connections;
  }
  ++(decision.allowed ? verdicts_.allowed : verdicts_.denied)[name_of(protocol)];
  return log_.add(std::move(entry));
}

Task<> SandboxEgress::count_and_throttle(int64_t* total, size_t bytes) {
  const auto amount = static_cast<int64_t>(bytes);
  if (total != nullptr) *total += amount;
  counts_.bytes += amount;
  if (const Duration delay = bandwidth_.take(amount); delay > 0s) co_await sleep_for(delay);
}

Report SandboxEgress::report(bool with_log) const {
  Report report = counts_;
  if (with_log) report.log = log_.entries();
  return report;
}

}  // namespace space::gateway
