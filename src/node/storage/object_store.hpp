#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>

#include "base/enums.hpp"
#include "base/files.hpp"
#include "node/storage/in_use.hpp"

namespace space::node {

// The kinds of object. Each is also the name of a folder.
enum class ObjectKind : uint8_t {
  pins,       // A file from the system folder, such as an engine, named by its content.
  images,     // An EROFS image, named by its digest.
  layers,     // A note of the image that a layer's key led to.
  mounts,     // The disk behind a build's cache mount.
  snapshots,  // A folder with a saved machine.
  bases,      // A snapshot of a guest that has only booted.
  volumes,
  recordings,  // A part of a recording.
};
BOOST_DESCRIBE_ENUM(ObjectKind, pins, images, layers, mounts, snapshots, bases, volumes, recordings)

constexpr std::array kObjectKinds{ObjectKind::pins,    ObjectKind::images,    ObjectKind::layers,
                                  ObjectKind::mounts,  ObjectKind::snapshots, ObjectKind::bases,
                                  ObjectKind::volumes, ObjectKind::recordings};

struct ObjectId {
  ObjectKind kind = ObjectKind::pins;
  // The name of the object's file. Files whose names are the same up to the first dot, such as its
  // index and its draft, belong to the same object.
  std::string name;

  std::string text() const { return cat(name_of(kind), '/', name); }
  auto operator<=>(const ObjectId&) const = default;
};

// Returns the error for an object that is missing or corrupt, which `is_damage` recognises.
Error damaged_object(const ObjectId& id, std::string_view problem);
bool is_damage(const Error& error);

// Everything that a node stores, apart from its sandboxes' own folders and uploads. An object is a
// file or a folder. It is safe for as long as someone has a lease on it, and otherwise
// GarbageCollector decides whether it stays. Its methods are for the event loop, unless they say
// otherwise.
class ObjectStore {
 public:
  // Keeps one object, which need not exist yet, from being collected. Leases can be copied.
  class Lease {
   public:
    const ObjectId& id() const { return id_; }
    fs::path path() const { return store_->path_of(id_); }
    bool exists() const { return fs::exists(path()); }
    // Takes the lock for creating or changing this one object.
    Task<Semaphore::Permit> lock() const { return hold_->acquire(); }

   private:
    friend class ObjectStore;
    const ObjectStore* store_ = nullptr;
    ObjectId id_;
    Hold hold_;
  };

  // Writes an object at the path that it is given, and makes that durable.
  using Make = std::function<Task<>(fs::path draft)>;

  explicit ObjectStore(fs::path data_dir);  // Blocks.

  // Taking a lease counts as a use, for the order in which caches are evicted.
  Lease lease(ObjectId id);
  // Creates the object with `make`, unless it exists. Only those who want this same object wait.
  static Task<> provide(Lease object, Make make);
  // Like `provide`, but also makes the object again if `is_damaged`, which may block, returns true.
  static Task<> repair(Lease object, std::function<bool(const fs::path&)> is_damaged, Make make);
  static Task<> remove(Lease object);
  // Returns a folder for temporary files, from which they can be cloned or renamed into the store.
  // It is emptied when a server starts.
  const fs::path& scratch() const { return scratch_; }

  // These two block, and may be called from any thread. The second returns each object's files.
  fs::path path_of(const ObjectId& id) const;
  std::map<ObjectId, std::vector<fs::path>> list(ObjectKind kind) const;

  // The rest is for the garbage collector, which must not remove an object because of what it saw
  // before that object was used.
  void begin_collection();
  Lease lease_without_use(ObjectId id);
  bool is_leased(const ObjectId& id) const { return leases_.is_held(id); }
  // Returns the objects that have had a lease at any time since `begin_collection`.
  const std::set<ObjectId>& used_meanwhile() const { return used_meanwhile_; }
  // Returns when the object was last leased, if that was since the server started.
  std::optional<Time> last_used(const ObjectId& id) const;
  // Removes the object, unless it is in `used_meanwhile`. Returns whether it did.
  Task<bool> collect(ObjectId id, std::vector<fs::path> files);

 private:
  static Task<> create(const Lease& object, const Make& make);
  static void discard(const std::vector<fs::path>& files);

  fs::path data_dir_;
  fs::path scratch_;
  InUse<ObjectId> leases_;
  std::set<ObjectId> used_meanwhile_;
  std::map<ObjectId, Time> last_used_;
};

}  // namespace space::node
