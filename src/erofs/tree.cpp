#include "erofs/tree.hpp"

#include <sys/stat.h>

#include "erofs/listing.hpp"

namespace space::erofs {

namespace {

constexpr int kMaxSymlinks = 40;
// No path of PATH_MAX bytes is deeper. This also bounds the recursion in this file.
constexpr size_t kMaxDepth = 2048;
// This is room for several million names. A limit on entries would not do, because one entry can
// imply thousands of parents.
constexpr size_t kMaxTreeMemory = 1024 * kMiB;
constexpr size_t kMemoryPerName = 112;

Attributes implied_attributes() { return {.mode = S_IFDIR | 0755}; }

// Pushes the components of `path` so that the first is on top.
void push_components(std::vector<std::string>& stack, std::string_view path) {
  const std::vector<std::string_view> components = split(path, '/');
  stack.insert(stack.end(), components.rbegin(), components.rend());
}

}  // namespace

Tree::Tree(Image& image) : image_(image) {
  const std::optional<Nid> root = image.root();
  root_ = root ? Node{.nid = *root} : new_directory();
}

bool Tree::contains(std::string_view path) {
  const auto [folder, name] = split_path(path);
  const Directory* parent = resolve(folder, Missing::give_up);
  return parent != nullptr && parent->entries.contains(name);
}

void Tree::add_directory(std::string_view path, Attributes attributes) {
  Node* node = &root_;
  if (!path.empty()) {
    const auto [folder, name] = split_path(path);
    Directory& parent = *resolve(folder, Missing::create);
    const auto found = parent.entries.find(name);
    const bool is_kept = found != parent.entries.end() && found->second.type == FileType::directory;
    node = is_kept ? &found->second : &put(parent, name, new_directory());
  }
  charge(attributes.xattrs.size());
  node->is_in_layer = true;
  Directory& directory = open(*node);
  directory.attributes = std::move(attributes);
  directory.has_lower_attributes = false;
  directory.is_changed = true;
}

void Tree::add_file(std::string_view path, Nid nid, FileType type) {
  if (path.empty()) throw Error(Code::invalid_argument, "the root must be a folder");
  const auto [folder, name] = split_path(path);
  put(*resolve(folder, Missing::create), name, {.nid = nid, .type = type, .is_in_layer = true});
}

void Tree::add_hard_link(std::string_view path, std::string_view target) {
  const auto [folder, name] = split_path(target);
  const Directory* parent = resolve(folder, Missing::give_up);
  if (parent == nullptr || !parent->entries.contains(name))
    throw Error(Code::invalid_argument, "its target ", quote(target), " is not in the image");
  const Node& original = parent->entries.find(name)->second;
  if (original.type == FileType::directory)
    throw Error(Code::invalid_argument, "its target ", quote(target), " is a folder");
  image_.link(original.nid);
  add_file(path, original.nid, original.type);
}

void Tree::white_out(std::string_view path) {
  const auto [folder, name] = split_path(path);
  Directory* parent = resolve(folder, Missing::give_up);
  if (parent == nullptr) return;
  if (const auto found = parent->entries.find(name); found != parent->entries.end())
    remove_lower(*parent, found);
}

void Tree::make_opaque(std::string_view path) {
  if (Directory* directory = resolve(path, Missing::give_up)) remove_lower_entries(*directory);
}

Tree::Directory* Tree::resolve(std::string_view path, Missing missing) {
  std::vector<Node*> trail{&root_};
  std::vector<std::string> pending;
  push_components(pending, path);
  for (int symlinks = 0; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (name == ".." && trail.size() > 1) trail.pop_back();
    if (name == ".." || name == ".") continue;
    if (trail.size() > kMaxDepth)
      throw Error(Code::too_large, "it is over ", kMaxDepth, " folders deep");
    Directory& parent = open(*trail.back());
    const auto found = parent.entries.find(name);
    Node* node = found == parent.entries.end() ? nullptr : &found->second;
    if (node != nullptr && node->type == FileType::symlink) {
      if (++symlinks > kMaxSymlinks)
        throw Error(Code::invalid_argument, "its path has too many levels of symbolic links");
      const std::string target = image_.read(image_.inode(node->nid));
      if (target.starts_with('/')) trail.resize(1);
      push_components(pending, target);
    } else if (node != nullptr && node->type == FileType::directory) {
      trail.push_back(node);
    } else if (missing == Missing::give_up) {
      return nullptr;
    } else if (node != nullptr && node->is_in_layer) {
      throw Error(Code::invalid_argument, quote(name), " in its path is not a folder");
    } else {
      trail.push_back(&put(parent, name, new_directory()));
    }
  }
  if (missing == Missing::create) {
    for (Node* node : trail) node->is_in_layer = true;
  }
  return &open(*trail.back());
}

Tree::Directory& Tree::open(Node& node) {
  if (node.directory) return *node.directory;
  const Inode inode = image_.inode(node.nid);
  const std::string listing = image_.read(inode);
  charge(sizeof(Directory) + inode.attributes.xattrs.size());
  node.directory = std::make_unique<Directory>(Directory{
      .attributes = inode.attributes, .has_lower_attributes = true, .has_lower_entries = true});
  Entries& entries = node.directory->entries;
  for (const ListingEntry& entry : decode_listing(listing)) {
    charge(kMemoryPerName + entry.name.size());
    entries.emplace_hint(entries.end(), entry.name, Node{.nid = entry.nid, .type = entry.type});
  }
  return *node.directory;
}

Tree::Node& Tree::put(Directory& parent, std::string_view name, Node node) {
  if (name.size() > kMaxNameLength)
    throw Error(Code::invalid_argument, "a name in its path is longer than ", kMaxNameLength,
                " bytes");
  const auto [entry, is_new] = parent.entries.try_emplace(std::string{name});
  if (is_new) {
    charge(kMemoryPerName + name.size());
  } else {
    release(entry->second);
  }
  parent.is_changed = true;
  return entry->second = std::move(node);
}

Tree::Node Tree::new_directory() {
  charge(sizeof(Directory));
  return {.is_in_layer = true,
          .directory = std::make_unique<Directory>(
              Directory{.attributes = implied_attributes(), .is_changed = true})};
}

// Drops the link that `node` stands for, and those of everything inside it.
void Tree::release(Node& node) {
  if (node.type == FileType::directory) {
    for (auto& [name, child] : open(node).entries) release(child);
    node.directory.reset();
  }
  if (node.nid != 0) image_.unlink(node.nid);
}

// Returns the entry that follows.
Tree::Entries::iterator Tree::remove_lower(Directory& parent, Entries::iterator entry) {
  Node& node = entry->second;
  if (!node.is_in_layer) {
    release(node);
    parent.is_changed = true;
    return parent.entries.erase(entry);
  }
  if (node.type == FileType::directory) {
    Directory& directory = open(node);
    if (std::exchange(directory.has_lower_attributes, false)) {
      directory.attributes = implied_attributes();
      directory.is_changed = true;
    }
    remove_lower_entries(directory);
  }
  return std::next(entry);
}

void Tree::remove_lower_entries(Directory& directory) {
  if (!std::exchange(directory.has_lower_entries, false)) return;
  for (auto entry = directory.entries.begin(); entry != directory.entries.end();)
    entry = remove_lower(directory, entry);
}

void Tree::write() {
  if (propagate_changes(root_)) write_directory(root_, std::nullopt);
}

// Marks the ancestors of changed directories as changed, and returns whether `node` is.
bool Tree::propagate_changes(Node& node) {
  if (!node.directory) return false;
  for (auto& [name, child] : node.directory->entries)
    node.directory->is_changed |= propagate_changes(child);
  return node.directory->is_changed;
}

// A directory and its subdirectories each need the other's nid. So the directory gets its place
// first, and its content last.
void Tree::write_directory(Node& node, std::optional<Nid> parent) {
  Entries& entries = node.directory->entries;
  entries.try_emplace(".");
  entries.try_emplace("..");
  std::vector<ListingEntry> listing;
  listing.reserve(entries.size());
  for (const auto& [name, child] : entries) listing.push_back({name, child.nid, child.type});
  const auto links =
      static_cast<uint32_t>(std::ranges::count(listing, FileType::directory, &ListingEntry::type));
  const int64_t size = listing_size(listing);
  Attributes& attributes = node.directory->attributes;
  const Inode inode = parent ? image_.add(std::move(attributes), size, links)
                             : image_.add_root(std::move(attributes), size, links);
  if (node.nid != 0) image_.supersede_directory();
  node.nid = entries.at(".").nid = inode.nid;
  entries.at("..").nid = parent.value_or(inode.nid);
  for (auto listed = listing.begin(); auto& [name, child] : entries) {
    if (child.directory && child.directory->is_changed) write_directory(child, inode.nid);
    (listed++)->nid = child.nid;
  }
  image_.write(inode, 0, encode_listing(listing));
}

void Tree::charge(size_t bytes) {
  memory_ += bytes;
  if (memory_ > kMaxTreeMemory)
    throw Error(Code::too_large, "the layer's folders need over ", kMaxTreeMemory / kMiB,
                " MiB of memory");
}

}  // namespace space::erofs
