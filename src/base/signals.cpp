#include "base/signals.hpp"

#include <sys/signalfd.h>

namespace space {
namespace {

Fd block_and_open(std::initializer_list<int> numbers) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : numbers) ::sigaddset(&set, number);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return Fd{check(::signalfd(-1, &set, SFD_CLOEXEC), "open a signalfd")};
}

Task<> throw_on_signal(Signals& signals) {
  const int number = co_await signals.next();
  throw Cancelled{cat("interrupted by signal ", number)};
}

}  // namespace

Task<> interruptible(Signals& signals, Task<> work) {
  return race(std::move(work), throw_on_signal(signals));
}

Signals::Signals(std::initializer_list<int> numbers) : stream_(block_and_open(numbers)) {}

Task<int> Signals::next() {
  signalfd_siginfo info{};
  co_await stream_.read_some({reinterpret_cast<char*>(&info), sizeof(info)});
  co_return static_cast<int>(info.ssi_signo);
}

}  // namespace space
