#include "guest/process_table.hpp"

#include <sys/sysinfo.h>

#include <algorithm>

#include "base/defer.hpp"

namespace space::guest {
namespace {

constexpr size_t kMostRecords = 128;
constexpr Duration kRecordLifetime = 15min;
constexpr size_t kOutputPerProcess = 4 * kMiB;

size_t default_output_budget() {
  struct sysinfo system{};
  check(::sysinfo(&system), "read the size of memory");
  return std::clamp<size_t>(system.totalram / 32, 16 * kMiB, 64 * kMiB);
}

Task<> send_output(protocol::Channel& channel, Process& process, OutputLog::Reader& reader) {
  const auto has_news = [&] { return !reader.at_end() || process.outcome(); };
  for (;;) {
    if (!reader.at_end()) {
      // Many small pieces go out in one write.
      const uint64_t enough = reader.offset() + OutputLog::kChunkBytes;
      while (!reader.at_end() && reader.offset() < enough) channel.queue(reader.next());
      process.changed().notify_all();
      co_await channel.flush();
    } else if (const auto& outcome = process.outcome()) {
      co_return co_await channel.send(*outcome);
    } else if (!co_await finishes_within(protocol::kHeartbeatInterval,
                                         process.changed().until(has_news))) {
      co_await channel.send(protocol::Heartbeat{});
    }
  }
}

}  // namespace

ProcessTable::ProcessTable(const System& system)
    : system_(system), output_budget_(default_output_budget()) {}

Task<> ProcessTable::attach(protocol::Channel& channel, protocol::Attach request) {
  std::shared_ptr<Process> process = find(request.process_id);
  if (!process && request.spec) process = start(request.process_id, *request.spec);
  if (!process)
    throw Error(Code::not_found, "the process is no longer on record").with_errno(ESRCH);

  const Defer release_writer{[&] { process->changed().notify_all(); }};
  OutputLog::Reader reader{process->log(), request.offset};
  co_await channel.send(protocol::Attached{process->pid(), reader.offset()});
  co_await race(send_output(channel, *process, reader), channel.stream().until_peer_closes());
}

std::shared_ptr<Process> ProcessTable::find(const std::string& id) {
  std::erase_if(entries_, [](const Entry& entry) {
    const auto& outcome = entry.process->outcome();
    return outcome && now() - Time{Duration{outcome->unix_time_us}} > kRecordLifetime;
  });
  const auto found = std::ranges::find(entries_, id, &Entry::id);
  return found == entries_.end() ? nullptr : found->process;
}

std::shared_ptr<Process> ProcessTable::start(const std::string& id,
                                             const protocol::ProcessSpec& spec) {
  if (entries_.size() >= kMostRecords) {
    const auto oldest = std::ranges::find_if(
        entries_, [](const Entry& entry) { return entry.process->outcome().has_value(); });
    if (oldest == entries_.end()) {
      throw Error(Code::rate_limited, "the sandbox already runs ", kMostRecords, " commands")
          .with_errno(EAGAIN);
    }
    entries_.erase(oldest);
  }
  auto process = Process::start(system_, spec, [this](OutputLog& log) { keep_within_budget(log); });
  entries_.push_back({id, process});
  return process;
}

void ProcessTable::keep_within_budget(OutputLog& grown) {
  grown.trim(kOutputPerProcess);
  size_t used = 0;
  for (const Entry& entry : entries_) used += entry.process->log().memory();
  // Finished commands give way first, and the oldest first among them.
  for (const bool finished : {true, false}) {
    for (const Entry& entry : entries_) {
      if (used <= output_budget_) return;
      if (entry.process->outcome().has_value() != finished) continue;
      OutputLog& log = entry.process->log();
      const size_t before = log.memory();
      log.trim(before - std::min(before, used - output_budget_));
      used -= before - log.memory();
    }
  }
}

}  // namespace space::guest
