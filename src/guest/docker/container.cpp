#include "guest/docker/container.hpp"

#include <algorithm>
#include <csignal>

#include "guest/docker/api.hpp"
#include "guest/docker/layout.hpp"

namespace space::guest::docker {
namespace {

// These return an empty value for whatever this version of Docker leaves out.
std::string text_at(const json::value& document, std::string_view pointer) {
  boost::system::error_code missing;
  const json::value* found = document.find_pointer(pointer, missing);
  return found != nullptr && found->is_string() ? found->get_string().c_str() : "";
}

bool is_set(const json::value& document, std::string_view pointer) {
  boost::system::error_code missing;
  const json::value* found = document.find_pointer(pointer, missing);
  return found != nullptr && found->is_bool() && found->get_bool();
}

Task<json::value> inspect(const std::string& id) {
  return ask("GET", cat("/containers/", id, "/json"));
}

std::string process_file(pid_t pid, const std::string& name) {
  return read_file_or_empty(cat("/proc/", pid, '/', name));
}

// A container's first process gets only the signals that it has a handler for, or waits for. Many,
// such as `sleep infinity`, ignore SIGTERM in this way, and Docker would wait ten seconds in vain.
// An init that waits for the signal looks the same from outside, so this is no proof by itself.
bool seems_deaf_to_sigterm(pid_t pid) {
  const std::string status = process_file(pid, "status");
  return std::ranges::all_of(std::array{"SigCgt:", "SigBlk:"}, [&](std::string_view label) {
    const size_t at = status.find(label);
    return at != std::string::npos &&
           (std::strtoull(&status[at + label.size()], nullptr, 16) >> (SIGTERM - 1) & 1) == 0;
  });
}

size_t count_links(const json::value& about) {
  const json::object* networks = about.at("NetworkSettings").at("Networks").if_object();
  if (networks == nullptr) return 0;
  return std::ranges::count_if(*networks, [](const auto& network) {
    return !text_at(network.value(), "/MacAddress").empty();
  });
}

}  // namespace

Task<std::vector<Container>> Container::list() {
  std::vector<Container> running;
  const json::value listed = co_await ask("GET", "/containers/json");
  for (const json::value& entry : listed.as_array()) {
    json::value about;
    try {
      about = co_await inspect(text_at(entry, "/Id"));
    } catch (const Error& error) {
      if (error.code() != Code::failed_precondition) throw;
      continue;  // It has just been removed.
    }
    Container container{
        text_at(about, "/Id"),
        text_at(about, "/Name").substr(1),
        text_at(about, "/State/StartedAt"),
        static_cast<pid_t>(about.at("State").at("Pid").as_int64()),
        count_links(about),
        text_at(about, "/HostConfig/NetworkMode") == "host",
        !text_at(about, "/Config/StopSignal").empty(),
        is_set(about, "/State/Paused"),
        is_set(about, "/HostConfig/AutoRemove"),
        text_at(about, "/Config/Labels/com.docker.compose.depends_on").find(":service_healthy") !=
            std::string::npos};
    const auto place =
        std::ranges::upper_bound(running, container.started_at, {}, &Container::started_at);
    running.insert(place, std::move(container));
  }
  co_return running;
}

bool Container::needs_killing() const {
  constexpr std::array kNeverWaitForIt{"sh\n",    "ash\n",  "bash\n", "dash\n",
                                       "sleep\n", "tail\n", "cat\n"};
  return !has_own_stop_signal && seems_deaf_to_sigterm(pid) &&
         std::ranges::count(kNeverWaitForIt, process_file(pid, "comm")) > 0;
}

Task<> Container::stop() const {
  const char* timeout = "";
  if (needs_killing()) {
    timeout = "?t=0";
  } else if (!has_own_stop_signal && seems_deaf_to_sigterm(pid) &&
             process_file(pid, cat("task/", pid, "/children")).empty()) {
    timeout = "?t=1";
  }
  co_await ask("POST", cat("/containers/", id, "/stop", timeout));
}

Task<> Container::start() const {
  co_await ask("POST", cat("/containers/", id, "/start"));
  if (is_paused) co_await ask("POST", cat("/containers/", id, "/pause"));
}

Task<> Container::until_health_is_known() const {
  for (;;) {
    const json::value about = co_await inspect(id);
    if (!is_set(about, "/State/Running") || text_at(about, "/State/Health/Status") != "starting")
      co_return;
    co_await sleep_for(100ms);
  }
}

void Container::disable_removal() const {
  const fs::path file = cat(protocol::kDockerData, "/containers/", id, "/hostconfig.json");
  json::value settings = parse_json(read_file(file), file.native());
  settings.as_object()["AutoRemove"] = false;
  replace_file(file, to_text(settings));
}

Task<> Container::remove_on_exit() const {
  co_await ask("POST", cat("/containers/", id, "/wait"));
  co_await ask("DELETE", cat("/containers/", id, "?v=true"));
}

}  // namespace space::guest::docker
