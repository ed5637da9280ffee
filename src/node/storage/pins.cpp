#include "node/storage/pins.hpp"

#include <sys/stat.h>

#include "base/defer.hpp"
#include "base/error.hpp"
#include "base/sparse.hpp"

namespace space::node {

void link_or_copy(const fs::path& from, const fs::path& to) {
  if (link_file(from, to)) return;
  clone_file(from, to);
  fs::permissions(to, fs::status(from).permissions());
}

std::string Pins::keep(const fs::path& file) {
  struct stat info{};
  check(::stat(file.c_str(), &info), "find ", file);
  const std::scoped_lock lock{mutex_};
  std::string& pin = known_[cat(file, ' ', info.st_ino, ' ', info.st_size, ' ', info.st_mtim.tv_sec,
                                '.', info.st_mtim.tv_nsec)];
  if (pin.empty()) pin = checksum_of(file);
  wanted_until_[pin] = Time::max();  // Never collect this pin, because every boot needs it.
  provide(pin, [&](const fs::path& draft) { clone_file(file, draft); });
  return pin;
}

void Pins::keep_as(const std::string& pin, const fs::path& file) {
  provide(pin, [&](const fs::path& draft) { link_or_copy(file, draft); });
}

void Pins::provide(const std::string& pin, const std::function<void(const fs::path&)>& fetch) {
  const std::scoped_lock lock{mutex_};
  const Defer note{[&] { wanted_until_[pin] = std::max(wanted_until_[pin], now() + 10s); }};
  if (fs::exists(folder_ / pin)) return;
  const fs::path draft = folder_ / "draft";
  fs::remove(draft);
  try {
    fetch(draft);
  } catch (...) {
    fs::remove(draft);
    throw;
  }
  if (fs::hard_link_count(draft) == 1) fs::permissions(draft, fs::perms{0555});
  sync_path(draft);
  fs::rename(draft, folder_ / pin);
}

void Pins::link(const std::string& pin, const fs::path& target) const {
  link_or_copy(folder_ / pin, target);
}

void Pins::forget(const std::string& pin) {
  const std::scoped_lock lock{mutex_};
  fs::remove(folder_ / pin);
}

void Pins::collect() {
  const std::scoped_lock lock{mutex_};
  std::erase_if(wanted_until_, [](const auto& entry) { return entry.second < now(); });
  for (const auto& entry : fs::directory_iterator{folder_}) {
    if (entry.hard_link_count() == 1 && !wanted_until_.contains(entry.path().filename()))
      fs::remove(entry);
  }
}

}  // namespace space::node
