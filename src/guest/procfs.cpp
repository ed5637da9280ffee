#include "guest/procfs.hpp"

#include <sys/sysinfo.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace space::guest {

std::string read_head(const Fd& file) {
  std::string text(4 * kKiB, '\0');
  text.resize(std::max<ssize_t>(::pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

int64_t meminfo_bytes(std::string_view key) {
  return number_after(read_file("/proc/meminfo"), key).value_or(0) * kKiB;
}

std::vector<pid_t> user_processes() {
  std::vector<pid_t> pids;
  std::error_code unmounted;
  for (const auto& entry : fs::directory_iterator{"/proc", unmounted}) {
    if (const auto pid = parse_number<pid_t>(entry.path().filename().native()); pid > 1)
      pids.push_back(*pid);
  }
  return pids;
}

bool has_exited(pid_t pid) {
  const std::string status = read_file_or_empty(cat("/proc/", pid, "/status"));
  return status.empty() ||
         (status.find("\nState:\tZ") != std::string::npos && number_after(status, "Threads:") <= 1);
}

int64_t total_memory_bytes() {
  struct sysinfo info{};
  check(::sysinfo(&info), "read the size of memory");
  return static_cast<int64_t>(info.totalram);
}

}  // namespace space::guest
