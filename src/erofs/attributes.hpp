#pragma once

#include "erofs/inode.hpp"
#include "tar/tar.hpp"

namespace space::erofs {

// Returns what an inode keeps of a tar entry's header. Throws if Linux could not represent it.
Attributes attributes_of(tar::Entry entry);
// The inverse of `attributes_of`, except that ACLs are left out.
void describe(tar::Entry entry, const Attributes& attributes);
FileType type_of(tar::Entry entry);

}  // namespace space::erofs
