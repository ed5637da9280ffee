#pragma once

#include "node/storage/images.hpp"
#include "node/storage/remote/remote_store.hpp"

namespace space::node {

// An image that is ready to boot. Its file stays on the node for as long as this object exists.
struct ImageLease {
  Image image;
  ObjectStore::Lease file;
};

// The image file that a list of layers has led to. It stays on the node for as long as this object
// exists.
struct LayerStack {
  std::vector<Layer> layers;  // The lowest comes first.
  ObjectStore::Lease file;

  // Returns the stack as an image with default settings, for a build's guest to boot on.
  Image image() const {
    return {.digest = "sha256:" + file.id().name, .file = file.path(), .user = "root"};
  }
};

// The content of an object of the kind `layers`.
struct LayerNote {
  int format = 1;
  std::string file_digest;
  std::vector<Layer> layers;
  // The layer has been part of a release, so it goes when the last image that contains it does.
  bool is_published = false;
};
BOOST_DESCRIBE_STRUCT(LayerNote, (), (format, file_digest, layers, is_published))

// The node's images. Each is one EROFS file. A layer is added by cloning the image below it and
// appending to the clone, so images share the blocks of the layers that they have in common.
class ImageStore {
 public:
  // `remote` is null if there is no blob store.
  ImageStore(ObjectStore& objects, RemoteStore* remote, fs::path system_dir)
      : objects_(objects), remote_(remote), system_dir_(std::move(system_dir)) {}

  // Returns the release's image, after downloading what the node lacks of it.
  Task<ImageLease> lease(Release release);
  // Returns the release's image as a stack to add layers to.
  Task<LayerStack> stack_of(Release release);

  // A layer's key must be a SHA-256, in hex, over the organisation, the key of the layer below, and
  // whatever else decides the layer's content. So no organisation can reach another's layers.

  // Returns the stack whose top layer has this key, if the node still has it intact.
  Task<std::optional<LayerStack>> find(std::string key);

  // Applies a layer to the file at the given path. That is a private clone of the image below, or
  // an empty file for a first layer. It need not sync the file.
  using WriteLayer = std::function<Task<>(fs::path image)>;
  enum class Cache : uint8_t { use, replace };
  // Returns the stack of `below` and one more layer. With Cache::use, `write` is not called if the
  // node has the key already, or gets it meanwhile from a concurrent call.
  Task<LayerStack> add_layer(OrgId org, std::optional<LayerStack> below, std::string key,
                             WriteLayer write, Cache cache = Cache::use);

  // Makes the stack's image durable, also in the blob store, as the result of an unfinished build.
  // Returns a release in which only `org_id`, `file_digest`, `size_bytes` and `layers` are set.
  // Keep the stack until the release is on record.
  Task<Release> publish(OrgId org, BuildId build, LayerStack stack);
  // Gives the release's image an entry in the blob store that belongs to this unfinished build. A
  // build that reuses an image needs one too, since the release that it came from may be deleted.
  Task<> upload_for(BuildId build, Release release);
  // Makes sure that the blob store has an image of this node. Returns false if that is unknown.
  Task<bool> back_up(ObjectStore::Lease image, OrgId org);

 private:
  Task<std::optional<LayerStack>> read_note(const ObjectStore::Lease& note);
  Task<LayerStack> write_layer(const OrgId& org, const std::optional<LayerStack>& below,
                               const std::string& key, const WriteLayer& write);
  Task<> fetch(const Release& release, fs::path target, const std::string& damage);
  void download(const Release& release, const fs::path& target);
  void download(const Release& release, const std::string& entry, const fs::path& target);

  ObjectStore& objects_;
  RemoteStore* remote_;
  fs::path system_dir_;
};

}  // namespace space::node
