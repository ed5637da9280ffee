#include "node/machines/console.hpp"

#include <sys/stat.h>

namespace space::node {
namespace {

constexpr size_t kTailBytes = 8 * kKiB;
constexpr size_t kPipeBytes = 64 * kKiB;

Fd open_pipe(const fs::path& path) {
  if (::mkfifo(path.c_str(), 0600) < 0 && errno != EEXIST) check(-1, "create ", path);
  return open_file(path, O_RDWR);
}

}  // namespace

Console::Console(const fs::path& pipe) : stream_(open_pipe(pipe)) {}

bool Console::shows_kernel_panic() const { return contains("Kernel panic"); }

bool Console::shows_halt() const {
  return contains("] reboot: Power ") || contains("] reboot: System halted");
}

Task<> Console::follow() {
  while (!shows_halt()) {
    co_await stream_.until_readable();
    read_available();
    // Limits the CPU time that a guest can cost us by flooding its console.
    co_await sleep_for(50ms);
  }
}

std::string Console::tail() {
  read_available();
  std::string text{trim(tail_)};
  std::erase_if(text, [](char c) { return c != '\n' && has_control_characters({&c, 1}); });
  return text;
}

void Console::read_available() {
  std::string buffer(kPipeBytes, '\0');
  buffer.resize(stream_.try_read(buffer).value_or(0));
  add_to_tail(tail_, buffer, kTailBytes);
}

}  // namespace space::node
