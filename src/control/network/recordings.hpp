#pragma once

#include "control/accounts/quotas.hpp"
#include "control/bus.hpp"
#include "control/nodes/fleet.hpp"
#include "store/store.hpp"

namespace space::control {

// Manages an organisation's recordings of network traffic. The nodes write and keep their files.
class Recordings {
 public:
  Recordings(store::Store& store, Bus& bus, Fleet& fleet, const Quotas& quotas)
      : store_(store), bus_(bus), fleet_(fleet), quotas_(quotas) {}

  // The sizes leave out what running sandboxes have added lately.
  Task<std::vector<Recording>> list(OrgId org, std::string after, size_t limit);
  // Returns a recording with all that has been recorded up to now.
  Task<Recording> get(OrgId org, std::string name);
  Task<std::vector<RecordedExchange>> list_exchanges(OrgId org, std::string name, int64_t skip,
                                                     int64_t limit);
  // Passes the recording to `write` as one file, piece by piece, each with the size of the whole.
  using Write = std::function<Task<>(std::string piece, int64_t total_bytes)>;
  Task<> export_to(OrgId org, std::string name, Write write);
  Task<Recording> import(OrgId org, std::string name, std::string upload);
  Task<> remove(OrgId org, std::string name);

  // Call this before a policy is accepted. It throws if the recording to replay does not exist, or
  // if there is no room to record.
  Task<> prepare(OrgId org, std::optional<json::value> policy);
  // Returns the recording's sealed parts, or throws.
  static Recording require_sealed(store::Records& records, const OrgId& org,
                                  const std::string& name);

  // The answers to a node's calls.
  Task<std::optional<int64_t>> begin_part(RecordingPart part, bool is_import);
  Task<> end_part(RecordingPart part);

 private:
  Task<Location> choose_reader(const Recording& recording);

  store::Store& store_;
  Bus& bus_;
  Fleet& fleet_;
  const Quotas& quotas_;
};

}  // namespace space::control
