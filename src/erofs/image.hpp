#pragma once

#include <map>
#include <optional>
#include <stop_token>

#include "erofs/inode.hpp"

namespace space::erofs {

// The entries of all the layers that an image was made of, including those that a later layer has
// removed. They are kept in the file's first bytes, which are zero in an image from mkfs.erofs.
struct Totals {
  int64_t entries = 0;
  int64_t bytes = 0;
};

Totals totals_of(const Fd& image);

// An image file that is being extended, as a set of inodes. It is valid again only after `commit`.
// The only old bytes that change are the first block, link counts, and what is erased.
class Image {
 public:
  // An empty file becomes a new image. After a stop request, calls throw Cancelled.
  Image(const Fd& file, std::stop_token stop);

  // Returns nullopt for a new image.
  std::optional<Nid> root() const;
  Inode inode(Nid nid) const;
  std::string read(const Inode& inode) const;
  // Passes a file's content to `sink`, in pieces.
  void read(const Inode& inode, const std::function<void(std::string_view)>& sink) const;

  // Adds an inode, and room for its content.
  Inode add(Attributes attributes, int64_t size, uint32_t links = 1);
  Inode add_root(Attributes attributes, int64_t size, uint32_t links);
  // Writes part of the content of an inode that has just been added.
  void write(const Inode& inode, int64_t offset, std::string_view bytes);

  void link(Nid nid) { ++link_changes_[nid]; }
  // `commit` erases a directory that has been unlinked, and any other file whose last link is gone.
  void unlink(Nid nid) { --link_changes_[nid]; }
  // Notes that a directory is being written anew. The old inode stays readable, because the ".."
  // entries of its unchanged subdirectories still lead to it.
  void supersede_directory() { --superblock_.inodes; }

  void commit(const Totals& totals);
  void throw_if_stopped() const;

 private:
  void place(Inode& inode, int64_t offset);
  void settle_links();
  void punch(int64_t offset, int64_t size);

  const Fd& file_;
  std::stop_token stop_;
  Superblock superblock_;
  Appender appender_;
  std::map<Nid, int64_t> link_changes_;
};

}  // namespace space::erofs
