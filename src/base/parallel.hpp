#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace space {

// Calls work(i) for each i below `count`, on up to `threads` threads, of which the caller's is one.
// The other threads are new, so slow work holds up nobody else. After a call has thrown, no further
// call begins, and the exception is rethrown. Blocks.
template <class Work>
void parallel_for(size_t count, size_t threads, const Work& work) {
  std::atomic<size_t> next{0};
  const auto take_turns = [&] {
    try {
      for (size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      throw;
    }
  };
  // If the caller's share throws, destroying these futures waits for the other threads.
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < std::min(threads, count); ++i)
    others.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace space
