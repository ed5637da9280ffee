#pragma once

#include "gateway/recording/recording_index.hpp"
#include "node/api/callbacks.hpp"
#include "node/storage/object_store.hpp"
#include "node/storage/remote/remote_store.hpp"

namespace space::node {

// Keeps the parts of recordings on this node, with a copy in the blob store if there is one. The
// gateway writes a part as the file ID.journal, and sealing turns that into the file ID.
class RecordingFiles {
 public:
  // A part that is being written. It is not sealed while this object lives.
  struct Journal {
    RecordingPart part;
    Fd file;
    int64_t max_bytes = 0;
    Hold in_use;
  };

  // `remote` is null if there is no blob store.
  RecordingFiles(ObjectStore& objects, RemoteStore* remote, rpc::Peer& control_plane)
      : objects_(objects), remote_(remote), control_plane_(control_plane) {}

  Task<Journal> begin(OrgId org, std::string name);
  // Cuts off a frame that a crash has torn, makes the part durable, and reports it. Does nothing if
  // that is done, or if the part is still being written.
  Task<> seal(RecordingPartId id);
  // Seals the parts that a crash or a failure has left open.
  Task<> seal_abandoned();
  // Uploads a sealed part, unless the blob store has it.
  Task<> back_up(RecordingPart part);
  // Makes a new recording of a file that `join` has once made.
  Task<> import(OrgId org, std::string name, fs::path file);

  // A whole recording as one file, which has been checked.
  struct Joined {
    Fd file;
    std::shared_ptr<const gateway::RecordingIndex> index;
  };
  // Throws an error that names the recording if it is damaged.
  Task<std::shared_ptr<const Joined>> join(Recording recording);
  // Frees the space of the joined files that have not been asked for lately.
  void drop_unused();

 private:
  ObjectStore::Lease lease(const RecordingPartId& id) {
    return objects_.lease({ObjectKind::recordings, id.str()});
  }
  fs::path journal_of(const RecordingPartId& id) const {
    return objects_.path_of({ObjectKind::recordings, cat(id, ".journal")});
  }
  void upload(const RecordingPart& part, const fs::path& file) const;
  Task<> append(RecordingPart part, const Fd& whole, int64_t offset);

  ObjectStore& objects_;
  RemoteStore* remote_;
  rpc::Peer& control_plane_;
  InUse<RecordingPartId> being_written_;
  InUse<std::string> joining_;
  // By the ids of their parts, with the time of their last use.
  std::map<std::string, std::pair<std::shared_ptr<const Joined>, Time>> joined_;
};

}  // namespace space::node
