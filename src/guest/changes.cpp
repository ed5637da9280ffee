#include "guest/changes.hpp"

#include <algorithm>

#include "guest/glob.hpp"
#include "guest/heartbeats.hpp"
#include "guest/watcher.hpp"

namespace space::guest {

using protocol::ChangedFile;

// One recording of changed files. It keeps one entry for each path, ordered by the time of the last
// change, and drops the oldest entries when it is full.
class ChangeTracker::Journal {
 public:
  Journal(User user, protocol::TrackChanges settings)
      : settings_(std::move(settings)),
        watcher_(std::move(user), Watcher::Depth::recursive,
                 [this](const fs::path& path) { return is_excluded(split_at_root(path)); }) {}

  const protocol::TrackChanges& settings() const { return settings_; }

  // Starts watching the roots. Blocks while it walks their trees.
  void begin() {
    for (const std::string& root : settings_.roots) watcher_.add_root(root);
    status_ = {.enabled = true, .observed_since_us = next_mark(), .retained_since_us = last_mark_};
  }

  static Task<> follow(std::shared_ptr<Journal> self) {
    while (self->status_.enabled) {
      co_await race(self->watcher_.until_ready(), self->ended_.wait());
      self->drain_events();
    }
  }

  void end() {
    status_.enabled = false;
    ended_.notify_all();
  }

  Task<> report(protocol::Channel& channel, const protocol::ListChanges& request) {
    // Read pending events first, so that the list includes every change by a command that has
    // exited.
    drain_events();
    const int64_t after = std::max(request.since_us - 1, request.after_mark);
    for (auto entry = by_time_.upper_bound(after); entry != by_time_.end(); ++entry)
      channel.queue(entry->second);
    protocol::Tracking status = this->status();
    status.overflowed = lost_at_ > after;
    return channel.finish(status);
  }

  protocol::Tracking status() const {
    protocol::Tracking status = status_;
    status.mark = last_mark_;
    return status;
  }

 private:
  // Returns the current time in microseconds, adjusted to be strictly increasing, so that it also
  // serves as a unique cursor (a "mark") for a change.
  int64_t next_mark() {
    return last_mark_ = std::max(last_mark_ + 1, now().time_since_epoch().count());
  }

  ChangedFile split_at_root(const fs::path& path) const {
    for (const std::string& root : settings_.roots) {
      const std::string prefix = root == "/" ? root : root + '/';
      if (path.native().starts_with(prefix)) return {root, path.native().substr(prefix.size())};
    }
    return {path, "."};
  }

  static bool matches_any(const std::vector<std::string>& globs, const ChangedFile& file) {
    return std::ranges::any_of(
        globs, [&](const std::string& glob) { return glob_covers(glob, file.path); });
  }

  bool is_excluded(const ChangedFile& file) const {
    return matches_any(settings_.exclude_globs, file);
  }

  void drain_events() {
    watcher_.drain([this](const protocol::FileEvent& event) { record(event); });
  }

  void record(const protocol::FileEvent& event) {
    if (event.change == protocol::Change::lost) {
      lost_at_ = next_mark();
      return;
    }
    ChangedFile file = split_at_root(event.path);
    if (is_excluded(file) ||
        (!settings_.include_globs.empty() && !matches_any(settings_.include_globs, file)))
      return;
    int64_t& time = time_of_[event.path];
    if (const auto earlier = by_time_.extract(time)) file.changes = earlier.mapped().changes;
    file.changes |= static_cast<uint8_t>(1U << static_cast<unsigned>(event.change));
    file.changed_us = time = next_mark();
    by_time_.emplace(time, std::move(file));
    if (by_time_.size() <= protocol::kMaxListed) return;
    const ChangedFile oldest = std::move(by_time_.extract(by_time_.begin()).mapped());
    time_of_.erase(oldest.path == "." ? fs::path{oldest.root}
                                      : fs::path{oldest.root} / oldest.path);
    status_.retained_since_us = oldest.changed_us;
    lost_at_ = std::max(lost_at_, oldest.changed_us);
  }

  protocol::TrackChanges settings_;
  Watcher watcher_;
  protocol::Tracking status_;
  int64_t last_mark_ = 0;
  // The newest mark at which a change was missed or dropped.
  int64_t lost_at_ = 0;
  std::map<int64_t, ChangedFile> by_time_;
  std::map<std::string, int64_t> time_of_;
  Notifier ended_;
};

Task<> ChangeTracker::serve(protocol::Channel& channel, protocol::TrackChanges request) {
  std::shared_ptr<Journal> next;
  if (request.enabled) {
    const User user = profile_.user(request.user);
    if (request.roots.empty()) request.roots.emplace_back();
    for (std::string& root : request.roots) root = profile_.resolve_path(user, root);
    next = std::make_shared<Journal>(user, request);
  }
  // Keep the current journal if the settings are the same, so that a repeated request does not lose
  // the recorded changes. The settings are compared by their encoding.
  const auto bytes_of = [](const Journal& journal) {
    std::string bytes;
    protocol::encode_fields(bytes, journal.settings());
    return bytes;
  };
  if (!next || !journal_ || bytes_of(*next) != bytes_of(*journal_)) {
    if (next) co_await with_heartbeats(channel, run_blocking([&] { next->begin(); }));
    if (journal_) journal_->end();
    journal_ = next;
    if (next) tasks_.spawn("tracking changes", Journal::follow(next));
  }
  co_await channel.finish(journal_ ? journal_->status() : protocol::Tracking{});
}

Task<> ChangeTracker::serve(protocol::Channel& channel, protocol::ListChanges request) {
  if (!journal_) return channel.finish(protocol::Tracking{});
  return journal_->report(channel, request);
}

}  // namespace space::guest
