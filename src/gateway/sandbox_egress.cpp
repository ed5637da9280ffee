#include "gateway/sandbox_egress.hpp"

#include "gateway/secret_redactor.hpp"

namespace space::gateway {
namespace {

constexpr size_t kMaxResolutions = 4096;
constexpr size_t kMaxLeaves = 128;
constexpr size_t kMaxLogEntries = 500;

}  // namespace

Duration TokenBucket::take(int64_t amount) {
  if (per_second_ == 0) return {};
  const auto time = std::chrono::steady_clock::now();
  spent_until_ = std::max(spent_until_, time - 1s) +
                 std::chrono::nanoseconds{amount * 1'000'000'000 / per_second_};
  return std::chrono::duration_cast<Duration>(spent_until_ - time);
}

void SandboxEgress::configure(EgressConfig config) {
  rules_ = {};
  // The waiting connections wake on a later turn of the loop, and so see the new rules.
  rules_changed_.notify_all();
  secrets_ = std::move(config.secrets);
  encodings_by_host_.clear();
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
  rules_ = std::move(rules);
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

void SandboxEgress::remember_resolution(const std::string& name, const IpNetwork& address) {
  const Resolution resolution{address, name};
  resolutions_by_age_.erase(std::exchange(resolutions_[resolution], ++resolution_count_));
  resolutions_by_age_[resolution_count_] = resolution;
  if (resolutions_.size() > kMaxResolutions)
    resolutions_.erase(resolutions_by_age_.extract(resolutions_by_age_.begin()).mapped());
}

std::vector<std::string> SandboxEgress::names_of(const IpNetwork& address) const {
  std::vector<std::string> names;
  for (auto at = resolutions_.lower_bound({address, ""});
       at != resolutions_.end() && at->first.first == address; ++at)
    names.push_back(at->first.second);
  return names;
}

SandboxEgress::Entry SandboxEgress::log_decision(Protocol protocol, const std::string& name,
                                                 const EgressDecision& decision, const Flow* flow) {
  auto entry =
      std::make_shared<LogEntry>(LogEntry{.sequence = log_.empty() ? 1 : log_.back()->sequence + 1,
                                          .time = now(),
                                          .protocol = protocol,
                                          .name = name,
                                          .allowed = decision.allowed,
                                          .rule = decision.rule,
                                          .remedy = decision.remedy});
  if (flow != nullptr) {
    entry->address = flow->address.address();
    entry->port = flow->port;
    if (!decision.allowed) ++counts_.denied_connections;
  }
  ++(decision.allowed ? verdicts_.allowed : verdicts_.denied)[name_of(protocol)];
  log_.push_back(entry);
  if (log_.size() > kMaxLogEntries) log_.pop_front();
  return entry;
}

Task<> SandboxEgress::count_and_throttle(int64_t& total, size_t bytes) {
  const auto amount = static_cast<int64_t>(bytes);
  total += amount;
  counts_.bytes += amount;
  if (const Duration delay = bandwidth_.take(amount); delay > 0s) co_await sleep_for(delay);
}

Report SandboxEgress::report(bool with_log) const {
  Report report = counts_;
  if (!with_log) return report;
  for (const Entry& entry : log_) report.log.push_back(*entry);
  return report;
}

}  // namespace space::gateway
