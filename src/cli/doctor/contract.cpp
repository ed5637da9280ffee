#include "cli/doctor/contract.hpp"

#include <array>
#include <set>

#include "cli/client/child_server.hpp"
#include "cli/client/remote_process.hpp"
#include "cli/doctor/mock_sites.hpp"

namespace space::cli {
namespace {

constexpr Duration kCheckTimeout = 10min;

// A process that keeps a count only in its memory, so a count that goes on proves that it has
// lived.
constexpr const char* kStartCounter =
    "mkfifo ask answer; (n=0; while read _ < ask; do n=$((n+1)); echo $n > answer; done) "
    ">/dev/null 2>&1 &";
constexpr const char* kCount = "echo > ask; cat answer";

// Threads count as processes, and are quicker to make. The default limit is 512.
constexpr const char* kStartThreads = R"(python3 -c '
import _thread, os, time
_thread.stack_size(65536)
try:
    for _ in range(2000): _thread.start_new_thread(time.sleep, (999,))
    print("unlimited", flush=True)
except RuntimeError:
    print("limited", flush=True)
os._exit(0)')";

class Contract {
 public:
  Contract(const server::NodeOptions& node, Engine engine, const fs::path& home)
      : home_(home),
        // The platform would deny the host's own addresses, and then no policy would be tried.
        server_(node, engine, home,
                {"--spare-engines=0", cat("--egress-allow-private=", MockSites::kAllowed),
                 cat("--egress-allow-private=", MockSites::kDenied)}) {}

  Task<> run(const ReportFinding& report) {
    return finally(race(run_checks(report), sites_.serve()), server_.stop());
  }
  std::string log() const { return server_.log(); }

 private:
  struct Check {
    const char* title;
    Task<> (Contract::*run)();
  };

  Task<> run_checks(const ReportFinding& report) {
    constexpr std::array kChecks{
        Check{"a server starts", &Contract::starts},
        Check{"a command runs", &Contract::runs_commands},
        Check{"memory is limited", &Contract::limits_memory},
        Check{"CPU time is limited", &Contract::limits_cpu},
        Check{"processes are limited", &Contract::limits_processes},
        Check{"the disk is limited", &Contract::limits_disk},
        Check{"a sandbox sees neither the host nor another", &Contract::isolates},
        Check{"a suspend keeps files and processes", &Contract::suspends},
        Check{"a rollback takes them back", &Contract::rolls_back},
        Check{"forks go on apart", &Contract::forks},
        Check{"the network policy holds", &Contract::enforces_policy},
        Check{"a sandbox outlives a crash of the server", &Contract::survives_a_crash}};
    for (const Check& check : kChecks) {
      Finding finding{check.title};
      const Time start = now();
      try {
        co_await with_deadline(kCheckTimeout, "the check",
                               finally((this->*check.run)(), delete_all()));
        finding.detail = cat((now() - start) / 1ms, " ms");
      } catch (const Error& error) {
        finding = {check.title, Verdict::fail, error.what()};
      }
      report(std::move(finding));
      if (!is_serving_) break;
    }
  }

  Task<> starts() {
    is_serving_ = false;
    co_await server_.start();
    is_serving_ = true;
  }

  Task<> runs_commands() {
    co_await create();
    co_await expect("python3 -c 'print(6 * 7)'", "42");
  }

  Task<> limits_memory() {
    co_await create_with_counter();
    co_await expect("exec 2>/dev/null; perl -e 'push @all, q(x) x 2**24 for 1..128'; echo $?",
                    "137");
    co_await expect(kCount, "1");
  }

  Task<> limits_cpu() {
    co_await create();
    const Time start = now();
    const Duration before = co_await cpu_time();
    co_await expect("for i in 1 2 3 4; do timeout 3 sh -c 'while :; do :; done' & done; wait", "");
    const Duration used = co_await cpu_time() - before;
    if (const Duration passed = now() - start; used > passed * 13 / 10)
      throw Error(Code::internal, "one vCPU used ", used / 1ms, " ms in ", passed / 1ms, " ms");
    if (used <= 0us) throw Error(Code::internal, "the sandbox's CPU time is not counted");
  }

  Task<> limits_processes() {
    co_await create();
    co_await expect(kStartThreads, "limited");
  }

  Task<> limits_disk() {
    co_await create(R"("resources": {"disk_mib": 64})");
    co_await expect("head -c 200M /dev/zero 2>&1 >fill | grep -c 'No space left'", "1");
  }

  Task<> isolates() {
    co_await create();
    co_await expect("sudo touch /etc/mine", "");
    co_await create();
    co_await expect(cat("sudo ls -d /etc /etc/mine ", home_, " 2>/dev/null"), "/etc");
    co_await expect("sudo grep -la 'spare-engine[s]' /proc/[0-9]*/cmdline | wc -l", "0");
    co_await expect(fetch(MockSites::kAllowed), "refused");
  }

  Task<> suspends() {
    co_await create_with_counter();
    co_await expect(
        "head -c 20M /dev/urandom | tee file > /dev/shm/file; sha1sum file /dev/shm/file > sums",
        "");
    co_await expect(kCount, "1");
    co_await act("suspend");
    co_await act("wake");
    co_await expect(cat("sha1sum --quiet -c sums && ", kCount), "2");
  }

  Task<> rolls_back() {
    co_await create_with_counter();
    co_await act("checkpoint", R"("name": "first")");
    co_await expect(cat("touch later; ", kCount), "1");
    co_await act("rollback", R"("snapshot_name": "first", "auto_restart": true)");
    co_await expect(cat("test ! -e later && ", kCount), "1");
  }

  Task<> forks() {
    co_await create_with_counter();
    co_await expect(kCount, "1");
    const json::value forked = co_await act("fork", R"("count": 2)");
    std::set<std::string> random;
    for (const json::value& copy : forked.at("results").as_array()) {
      sandboxes_.push_back(text_at(copy, "sandbox_id"));
      co_await expect(cat("mkdir mine && ", kCount), "2");
      random.insert(co_await output_of("od -An -N16 -tx1 /dev/urandom"));
    }
    if (random.size() != 2) throw Error(Code::internal, "the forks got the same random bytes");
  }

  Task<> enforces_policy() {
    co_await create(
        cat(R"("network_policy": {"egress": {"default_action": "deny", "allow": [{"ip": ")",
            MockSites::kAllowed, "\"}]}}"));
    co_await expect(fetch(MockSites::kAllowed), MockSites::kPage);
    co_await expect(fetch(MockSites::kDenied), "refused");
    if (sites_.was_denied_site_reached()) throw Error(Code::internal, "a denied site was reached");
  }

  Task<> survives_a_crash() {
    co_await create_with_counter();
    co_await expect(kCount, "1");
    co_await server_.kill();
    co_await starts();
    co_await expect(kCount, "2");
  }

  static std::string fetch(const char* site) {
    return cat("curl -fsm 60 http://", site, " || echo refused");
  }

  static json::value object_of(std::string_view fields) {
    return parse_json(cat('{', fields, '}'), "a request");
  }

  // Makes the sandbox that later steps use. `fields` are more members of the request's JSON.
  Task<> create(std::string fields = "") {
    ApiClient::Request request{"POST", "/sandboxes", object_of(fields)};
    request.body.as_object()["template"] = "seed";
    json::value accepted = co_await server_.api().call(std::move(request));
    sandboxes_.push_back(text_at(accepted, "sandbox_id"));
    co_await server_.api().wait_for_operation(std::move(accepted));
  }

  Task<> create_with_counter() {
    co_await create();
    co_await expect(kStartCounter, "");
  }

  Task<json::value> act(std::string_view action, std::string_view fields = "") {
    return server_.api().run_operation("POST", cat(sandbox_path(sandboxes_.back()), ':', action),
                                       object_of(fields));
  }

  Task<Duration> cpu_time() {
    ApiClient::Request request{"GET", sandbox_path(sandboxes_.back()) + "/stats"};
    const json::value stats = co_await server_.api().call(std::move(request));
    co_return stats.at("cpu_usage_usec").to_number<int64_t>() * 1us;
  }

  Task<std::string> output_of(std::string script) {
    std::string output;
    RemoteProcess process{server_.api(),
                          sandboxes_.back(),
                          {.argv = {"sh", "-c", script}},
                          RemoteProcess::Mode::output_only,
                          [&](int, std::string_view bytes) { output += bytes; }};
    co_await process.run();
    co_return std::string{trim(output)};
  }

  Task<> expect(std::string script, std::string_view wanted) {
    const std::string output = co_await output_of(script);
    if (output != wanted)
      throw Error(Code::internal, quote(script), " printed ", quote(output), " and not ",
                  quote(wanted));
  }

  Task<> delete_all() {
    for (const std::string& id : std::exchange(sandboxes_, {})) {
      if (is_serving_) co_await delete_sandbox(server_.api(), id);
    }
  }

  fs::path home_;
  MockSites sites_;  // Made first, so that the server starts in its network.
  ChildServer server_;
  bool is_serving_ = false;
  std::vector<std::string> sandboxes_;
};

}  // namespace

Task<std::string> check_contract(const server::NodeOptions& node, Engine engine, fs::path home,
                                 ReportFinding report) {
  constexpr size_t kLogBytes = 16 * kKiB;
  Contract contract{node, engine, home};
  try {
    co_await contract.run(report);
  } catch (const Error& error) {
    report({"the server stops", Verdict::fail, error.what()});
  }
  const std::string log = contract.log();
  co_return repair_utf8(log.substr(log.size() - std::min(log.size(), kLogBytes)));
}

}  // namespace space::cli
