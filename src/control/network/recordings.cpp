#include "control/network/recordings.hpp"

#include "base/crypto.hpp"
#include "model/network_policy.hpp"

namespace space::control {

using store::Records;

namespace {

Recording require_recording(Records& records, const OrgId& org, const std::string& name) {
  if (auto recording = records.recordings.find(org, name)) return *recording;
  throw Error(Code::not_found, "there is no recording ", quote(name));
}

}  // namespace

Recording Recordings::require_sealed(Records& records, const OrgId& org, const std::string& name) {
  Recording recording = require_recording(records, org, name);
  std::erase_if(recording.parts, [](const RecordingPart& part) { return !part.is_sealed; });
  return recording;
}

Task<std::vector<Recording>> Recordings::list(OrgId org, std::string after, size_t limit) {
  co_return co_await store_.read(
      [&](Records& records) { return records.recordings.list(org, after, limit); });
}

Task<Recording> Recordings::get(OrgId org, std::string name) {
  const auto open_parts = co_await store_.read([&](Records& records) {
    std::vector<RecordingPart> parts = require_recording(records, org, name).parts;
    std::erase_if(parts, [&](const RecordingPart& part) {
      return part.is_sealed || !fleet_.is_node(part.node_id) || records.nodes.is_lost(part.node_id);
    });
    return parts;
  });
  for (const RecordingPart& part : open_parts)
    co_await fleet_.ask(part.node_id, node::SealRecordingPart{part.id});
  co_return co_await store_.read(
      [&](Records& records) { return require_sealed(records, org, name); });
}

Task<Location> Recordings::choose_reader(const Recording& recording) {
  const PlacementRequest placement{
      .preferred = recording.parts.empty() ? Location{} : recording.parts.back().node_id};
  co_return (co_await fleet_.place(placement)).location();
}

Task<std::vector<RecordedExchange>> Recordings::list_exchanges(OrgId org, std::string name,
                                                               int64_t skip, int64_t limit) {
  const Recording recording = co_await get(org, name);
  const Location reader = co_await choose_reader(recording);
  co_return co_await fleet_.ask(reader, node::ListExchanges{recording, skip, limit});
}

Task<> Recordings::export_to(OrgId org, std::string name, Write write) {
  node::ReadRecording request{co_await get(org, name)};
  const Location reader = co_await choose_reader(request.recording);
  for (int64_t total_bytes = 1; request.offset < total_bytes;) {
    const node::RecordingPiece piece = co_await fleet_.ask(reader, request);
    std::string bytes = from_base64(piece.base64).value();
    request.offset += std::ssize(bytes);
    total_bytes = piece.total_bytes;
    co_await write(std::move(bytes), total_bytes);
  }
}

Task<Recording> Recordings::import(OrgId org, std::string name, std::string upload) {
  check_recording_name("name", name);
  const Location writer = co_await choose_reader({});
  co_await fleet_.ask(writer, node::ImportRecording{org, name, upload});
  co_return co_await get(org, name);
}

Task<> Recordings::remove(OrgId org, std::string name) {
  co_await store_.write([&](Records& records) {
    const Recording recording = require_recording(records, org, name);
    if (const auto user = records.recordings.find_dependent(org, name))
      throw Error(Code::failed_precondition, "the network policy of ", *user,
                  " names this recording");
    for (const RecordingPart& part : recording.parts) records.recordings.remove(part);
  });
  bus_.send(Topic::volumes);  // This starts a collection of garbage, of every kind.
}

Task<> Recordings::prepare(OrgId org, std::optional<json::value> policy) {
  if (!policy) co_return;
  const NetworkPolicy wanted = NetworkPolicy::of(*policy);
  if (!wanted.replay.empty()) co_await get(org, wanted.replay);
  if (!wanted.record.empty())
    co_await store_.read([&](Records& records) { quotas_.require_storage_left(records, org); });
}

Task<std::optional<int64_t>> Recordings::begin_part(RecordingPart part, bool is_import) {
  co_return co_await store_.write([&](Records& records) -> std::optional<int64_t> {
    if (is_import && records.recordings.find(part.org_id, part.name))
      throw Error(Code::conflict, "there is a recording named ", quote(part.name), " already");
    if (is_import)
      quotas_.require_room(records, part.org_id, {.storage_mib = part.size_bytes / kMiB + 1});
    part.created_at = now();
    records.recordings.save(part);
    const auto [held, limits] = quotas_.status_of(records, part.org_id);
    if (!limits.storage_mib) return std::nullopt;
    return std::min(*limits.storage_mib - held.storage_mib, INT64_MAX / kMiB) * kMiB;
  });
}

Task<> Recordings::end_part(RecordingPart part) {
  co_await store_.write([&](Records& records) {
    if (!records.recordings.find_part(part.id)) return;
    part.is_sealed = true;
    records.recordings.save(part);
    // An empty part stays only if it is all that there is: a run without traffic can be replayed
    // too.
    const Recording recording = require_recording(records, part.org_id, part.name);
    if (part.size_bytes == 0 && recording.parts.size() > 1) records.recordings.remove(part);
  });
}

}  // namespace space::control
