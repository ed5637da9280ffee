#include "guest/process_table.hpp"

#include <algorithm>

#include "base/defer.hpp"
#include "guest/heartbeats.hpp"
#include "guest/procfs.hpp"

namespace space::guest {
namespace {

constexpr size_t kMaxRunning = 512;
constexpr size_t kMaxEnded = 128;
constexpr Duration kRecordLifetime = 15min;
// How much output to keep for a process that has a reader. A pause loses what is in the reader's
// socket, up to 4 MiB, and the reader then asks for it again. The other 4 MiB cover frames that are
// partly delivered, and output that has not been sent yet.
constexpr size_t kMinKeptForReader = 8 * kMiB;

size_t default_output_budget() {
  return std::clamp<size_t>(total_memory_bytes() / 32, 16 * kMiB, 64 * kMiB);
}

// Sends the next batch of output. Small pieces are copied and sent together in one write. A large
// piece is sent straight from the log, while `in_flight` keeps it from being trimmed.
Task<> send_unread_output(protocol::Channel& channel, Process& process, OutputLog::Reader& reader) {
  const Defer wake_writer{[&] { process.changed().notify_all(); }};
  const OutputLog::Reader in_flight{process.log(), reader.offset()};
  while (!reader.at_end() && reader.offset() - in_flight.offset() < OutputLog::kSealedBytes) {
    const protocol::Output piece = reader.next();
    if (piece.data.size() >= OutputLog::kSealedBytes)
      co_return co_await channel.send_with(protocol::Output{piece.source}, piece.data);
    channel.queue(piece);
  }
  co_await channel.flush();
}

Task<> send_output(protocol::Channel& channel, Process& process, OutputLog::Reader& reader) {
  const auto has_output_or_exit = [&] { return !reader.at_end() || process.outcome(); };
  for (;;) {
    if (!reader.at_end()) {
      co_await send_unread_output(channel, process, reader);
    } else if (const auto& outcome = process.outcome()) {
      co_return co_await channel.finish(*outcome);
    } else if (!co_await finishes_within(protocol::kHeartbeatInterval,
                                         process.changed().until(has_output_or_exit))) {
      co_await channel.send(protocol::Heartbeat{});
    }
  }
}

}  // namespace

ProcessTable::ProcessTable(const AgentContext& context)
    : context_(context), min_budget_(default_output_budget()) {}

Task<> ProcessTable::serve(protocol::Channel& channel, protocol::Attach request) {
  const std::string& id = request.process_id;
  std::shared_ptr<Process> process = request.spec ? find(id) : require(id);
  if (!process) co_await with_heartbeats(channel, start_once(id, request.spec.value(), process));

  const Defer wake_writer{[&] { process->changed().notify_all(); }};
  OutputLog::Reader reader{process->log(),
                           request.from_now ? process->log().end() : request.offset};
  process->release_output();
  co_await channel.send(process->attached_at(reader.offset()));
  co_await race(send_output(channel, *process, reader), channel.stream().until_peer_closes());
}

Task<> ProcessTable::serve(protocol::Channel& channel, protocol::Control request) {
  const std::shared_ptr<Process> process = require(request.process_id);
  if (request.action == protocol::Action::signal) process->signal(request.signal);
  if (request.action == protocol::Action::signal_leader)
    co_await process->signal_leader(request.signal);
  if (request.action == protocol::Action::resize) process->resize(request.size);
  if (request.action == protocol::Action::hang_up) process->hang_up();
  co_await channel.finish(protocol::Ok{});
}

Task<> ProcessTable::serve(protocol::Channel& channel, protocol::OpenInput request) {
  const std::shared_ptr<Process> process = require(request.process_id);
  for (uint64_t number = request.first_number;; ++number) {
    const protocol::Frame frame = co_await channel.receive();
    std::optional<std::string_view> bytes;
    if (!frame.is<protocol::Ok>()) bytes = frame.as<protocol::Data>().bytes;
    co_await with_heartbeats(channel, process->deliver_input(request.writer, number, bytes));
    if (request.is_single) co_return co_await channel.finish(protocol::Ok{});
    co_await channel.send(protocol::Ok{});
  }
}

Task<> ProcessTable::serve(protocol::Channel& channel, protocol::ListProcesses request) {
  if (request.process_id) require(*request.process_id);
  for (const auto& [id, process] : std::list{entries_}) {
    if (request.process_id ? id != request.process_id
                           : process->outcome() && !request.include_ended)
      continue;
    channel.queue(process->describe(id, request.tail_bytes));
    // A record can be large, so do not gather too many.
    if (channel.queued_bytes() > protocol::kDataBytes) co_await channel.flush();
  }
  co_await channel.finish(protocol::Ok{});
}

void ProcessTable::hold_output() {
  for (const Entry& entry : entries_) Process::hold_output(entry.process);
}

void ProcessTable::release_output() {
  for (const Entry& entry : entries_) entry.process->release_output();
}

Task<std::shared_ptr<Process>> ProcessTable::restart(const std::string& id,
                                                     const protocol::ProcessSpec& spec) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.id == id; });
  std::shared_ptr<Process> process;
  co_await start_once(id, spec, process);
  co_return process;
}

std::shared_ptr<Process> ProcessTable::require(const std::string& id) {
  if (auto process = find(id)) return process;
  throw Error(Code::not_found, "process ", quote(id),
              " has not been started, or is no longer on record")
      .with_errno(ESRCH);
}

std::shared_ptr<Process> ProcessTable::find(const std::string& id) {
  // The clock is read only once, because that can be a system call on gVisor.
  std::erase_if(
      entries_, [awake = context_.profile.awake_since(), time = now()](const Entry& entry) {
        const auto& outcome = entry.process->outcome();
        return outcome &&
               time - std::max(Time{Duration{outcome->unix_time_us}}, awake) > kRecordLifetime;
      });
  const auto found = std::ranges::find(entries_, id, &Entry::id);
  return found == entries_.end() ? nullptr : found->process;
}

Task<> ProcessTable::start_once(const std::string& id, const protocol::ProcessSpec& spec,
                                std::shared_ptr<Process>& process) {
  const Semaphore::Permit permit = co_await start_mutex_.acquire();
  // A retry of the same request may have started the process while this one waited for the mutex.
  process = find(id);
  if (process) co_return;
  make_room();
  process = co_await Process::start(context_, spec,
                                    [this](OutputLog& log) { enforce_output_budget(log); });
  entries_.push_back({id, process});
}

// Throws if too many commands are running, and drops the oldest records of ended commands.
void ProcessTable::make_room() {
  const auto has_ended = [](const Entry& entry) { return entry.process->outcome().has_value(); };
  size_t ended = std::ranges::count_if(entries_, has_ended);
  if (entries_.size() - ended >= kMaxRunning) {
    throw Error(Code::rate_limited, "the sandbox already runs ", kMaxRunning, " commands")
        .with_errno(EAGAIN);
  }
  for (; ended >= kMaxEnded; --ended) entries_.erase(std::ranges::find_if(entries_, has_ended));
}

void ProcessTable::enforce_output_budget(OutputLog& grown) {
  const size_t per_process = context_.profile.output_bytes_per_process();
  const size_t budget = std::max(min_budget_, per_process);
  grown.trim(grown.has_readers() ? std::max(per_process, kMinKeptForReader) : per_process);
  size_t used = 0;
  for (const Entry& entry : entries_) used += entry.process->log().memory();
  // Trim the output of finished commands first, then of running ones, oldest command first.
  for (const bool finished : {true, false}) {
    for (const Entry& entry : entries_) {
      if (used <= budget) return;
      if (entry.process->outcome().has_value() != finished) continue;
      OutputLog& log = entry.process->log();
      const size_t before = log.memory();
      log.trim(before - std::min(before, used - budget));
      used -= before - log.memory();
    }
  }
}

}  // namespace space::guest
