#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "api/e2b/common.hpp"

namespace space::api::e2b {

namespace {

std::map<std::string, std::string> parse_metadata_filter(std::string_view text) {
  std::map<std::string, std::string> wanted;
  const auto twice_decoded = [](std::string_view part) {
    return http::percent_decode(http::percent_decode(part));
  };
  for (const std::string_view pair : split(text, '&')) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos)
      throw invalid_field("metadata", "must be KEY=VALUE pairs, joined by &");
    wanted[twice_decoded(pair.substr(0, equals))] = twice_decoded(pair.substr(equals + 1));
  }
  return wanted;
}

Task<> list_sandboxes(ApiCall& call, std::string_view default_states) {
  const auto [limit, after] = page_of(call.http);
  const SandboxFilter filter{parse_metadata_filter(call.http.query("metadata").value_or(""))};
  const std::vector<std::string_view> states =
      split(call.http.query("state").value_or(default_states), ',');
  if (!std::ranges::all_of(
          states, [](std::string_view state) { return state == "running" || state == "paused"; }))
    throw invalid_field("state", "must be running or paused");
  const std::optional<Time> since =
      parse_time(call.http.query("startedAfter").value_or("1970-01-01T00:00:00Z"));
  if (!since) throw invalid_field("startedAfter", "must be an RFC 3339 time");
  const std::string name =
      call.http.query("template") ? parse_reference(*call.http.query("template")).name : "";
  const auto choice = [&](const Sandbox& sandbox) {
    const auto state = state_view(sandbox);
    return state && (states.empty() || std::ranges::count(states, *state) > 0) &&
           filter.matches(sandbox) && (name.empty() || name == sandbox.spec.e2b->template_id);
  };
  control::Sandboxes::Query query{search_terms(filter), choice, *since,
                                  call.http.query("order") == "asc"};
  query.terms.insert(states.size() == 1 ? e2b_state_term(states[0] == "running") : kE2bTerm);
  if (!name.empty()) query.terms.insert(e2b_template_term(name));
  const auto found =
      co_await call.services.sandboxes.select(call.caller.org(), query, after, limit + 1);
  co_await reply_page(call, found, limit, summary_view);
}

json::value sample_view(const control::UsageSampler::Sample& sample) {
  return json::object{{"timestamp", time_view(sample.time)},
                      {"timestampUnix", sample.time.time_since_epoch() / 1s},
                      {"cpuCount", sample.size.vcpu},
                      {"cpuUsedPct", sample.cpu_percent},
                      {"memUsed", sample.memory_bytes},
                      {"memTotal", sample.size.memory_mib * kMiB},
                      {"memCache", 0},
                      {"diskUsed", sample.disk_bytes},
                      {"diskTotal", sample.size.disk_mib * kMiB}};
}

int64_t number_in_query(const ApiCall& call, const char* name, int64_t default_value) {
  const auto number =
      call.http.query(name) ? parse_number<int64_t>(*call.http.query(name)) : default_value;
  if (!number) throw invalid_field(name, "must be a whole number");
  return *number;
}

Task<> get_metrics(ApiCall& call) {
  const Sandbox sandbox = co_await sandbox_of(call);
  const int64_t start = number_in_query(call, "start", 0);
  const int64_t end = number_in_query(call, "end", INT64_MAX);
  json::array samples;
  for (const control::UsageSampler::Sample& sample :
       co_await call.services.usage_sampler.samples(sandbox.id)) {
    if (const int64_t second = sample.time.time_since_epoch() / 1s;
        start <= second && second <= end)
      samples.push_back(sample_view(sample));
  }
  co_await call.reply(200, samples);
}

Task<> get_latest_metrics(ApiCall& call) {
  const auto ids = split(call.http.query("sandbox_ids").value_or(""), ',');
  check_count("sandbox_ids", ids.size(), 100, "entries");
  json::object latest;
  for (const std::string_view given : ids) {
    const std::optional<Sandbox> sandbox =
        co_await call.services.sandboxes.find(parse_id(given).value_or(SandboxId{}));
    if (!sandbox || sandbox->org_id != call.caller.org() || state_view(*sandbox) != "running")
      continue;
    if (const auto samples = co_await call.services.usage_sampler.samples(sandbox->id);
        !samples.empty())
      latest[given] = sample_view(samples.back());
  }
  const json::object view{{"sandboxes", std::move(latest)}};
  co_await call.reply(200, view);
}

enum class ApiVersion : uint8_t { v1, v2 };

// Serves the events of the sandbox's lifecycle operations as its log. The output of the sandbox's
// programs is not logged anywhere.
Task<> get_logs(ApiCall& call, ApiVersion version) {
  const Sandbox sandbox = co_await sandbox_of(call);
  const bool backward = call.http.query("direction") == "backward";
  const int64_t from = number_in_query(call, version == ApiVersion::v2 ? "cursor" : "start",
                                       backward ? INT64_MAX : 0);
  const int64_t limit = number_in_query(call, "limit", 1000);
  check_range("limit", limit, 0, 1000);
  std::map<OperationId, std::string> kinds;
  json::array entries;
  for (const OperationEvent& event : co_await call.services.sandboxes.history(sandbox.id, 0, {})) {
    const Field detail{event.detail};
    const std::string& kind =
        kinds.emplace(event.operation_id, detail["kind"].value_or(std::string{})).first->second;
    const std::string message =
        cat(kind, ' ', name_of(event.type),
            detail["message"] ? ": " + detail["message"].as<std::string>() : "");
    const int64_t millisecond = event.created_at.time_since_epoch() / 1ms;
    const std::string_view least = call.http.query("level").value_or("info");
    if ((backward ? millisecond > from : millisecond < from) ||
        (!detail["message"] && least != "info" && least != "debug") ||
        message.find(call.http.query("search").value_or("")) == std::string::npos)
      continue;
    const char* level = detail["message"] ? "error" : "info";
    // E2B's CLI parses each line as JSON, and needs these three fields in it.
    const json::object line{{"level", level}, {"logger", "sandbox"}, {"message", message}};
    entries.insert(backward ? entries.begin() : entries.end(),
                   json::object{{"timestamp", time_view(event.created_at)},
                                {"message", message},
                                {"line", to_text(line)},
                                {"level", level},
                                {"fields", json::object{}}});
  }
  entries.resize(std::min<size_t>(entries.size(), limit));
  json::object view{{"logs", entries}};
  if (version == ApiVersion::v1) view["logEntries"] = entries;
  co_await call.reply(200, view);
}

}  // namespace

json::object summary_view(const Sandbox& sandbox) {
  const E2bProfile& profile = sandbox.spec.e2b.value();
  const Size size = sandbox.spec.size();
  const std::string_view state = state_view(sandbox).value();
  json::object metadata;
  for (const auto& [key, value] : sandbox.spec.metadata) metadata[key] = metadata_text(value);
  json::array mounts;
  for (const auto& [path, name] : profile.volume_names)
    mounts.push_back(json::object{{"name", name}, {"path", path}});
  const std::optional<Duration> retention = sandbox.spec.suspended_retention;
  const bool expires = retention && sandbox.state == SandboxState::suspended && !sandbox.preemption;
  return {
      {"pausedRetentionSeconds", retention ? json::value(*retention / 1s) : json::value()},
      {"expiresAt", expires ? time_view(sandbox.clocks.suspension + *retention) : json::value()},
      {"sandboxID", id_view(sandbox.id)},
      {"templateID", profile.template_id},
      {"alias", profile.template_id},
      {"clientID", "space"},
      {"envdVersion", kEnvdVersion},
      {"state", state},
      {"startedAt", time_view(sandbox.created_at)},
      {"endAt", time_view(state == "running" ? sandbox.clocks.lease_end : sandbox.updated_at)},
      {"cpuCount", size.vcpu},
      {"memoryMB", size.memory_mib},
      {"diskSizeMB", size.disk_mib},
      {"metadata", metadata},
      {"volumeMounts", mounts}};
}

void add_listing_routes(Routes& routes) {
  routes.add("GET", "/sandboxes", [](ApiCall& call) { return list_sandboxes(call, "running"); });
  routes.add("GET", "/v2/sandboxes", [](ApiCall& call) { return list_sandboxes(call, ""); });
  routes.add("GET", "/sandboxes/metrics", get_latest_metrics);
  routes.add("GET", "/sandboxes/{sandbox}/metrics", get_metrics);
  routes.add("GET", "/sandboxes/{sandbox}/logs",
             [](ApiCall& call) { return get_logs(call, ApiVersion::v1); });
  routes.add("GET", "/v2/sandboxes/{sandbox}/logs",
             [](ApiCall& call) { return get_logs(call, ApiVersion::v2); });
}

}  // namespace space::api::e2b
