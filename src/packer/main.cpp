// space-packer moves files into and out of a guest during a template build. It is a static program
// that is copied into the guest, so it works even if the image has no tar or shell.
//
//   select PARENTS EXCLUDES SOURCE...  Writes the files that a COPY takes to stdout. PARENTS is 1
//                                      or 0, and EXCLUDES has one pattern on each line.
//   whole NAME SOURCE                  Like `select`, but writes SOURCE itself, as NAME.
//   place DEST OWNER MODE [NAME...]    Extracts the output of `select` from stdin to DEST. Each
//                                      NAME that is itself a tar archive is unpacked, as ADD does.
//   folder PATH OWNER                  Creates a folder and its missing parents.
//   cache PATH OWNER MODE              Like `place`, but only if PATH is missing, and OWNER and
//                                      MODE apply to PATH alone.
//   mount [TYPE SOURCE TARGET ACCESS]...  Makes the mounts of a RUN step.
//   baseline                           Notes the changes to the root file system so far.
//   layer                              Writes the changes since then to stdout, as an image layer.

#include <sys/stat.h>

#include <cstdio>

#include "base/error.hpp"
#include "guest/users.hpp"
#include "packer/layer.hpp"
#include "packer/mounts.hpp"
#include "packer/place.hpp"
#include "packer/select.hpp"
#include "tar/file_mode.hpp"

namespace space::packer {

namespace {

// A cache gets its name only once it is complete, because later builds take it as they find it.
void create_cache(const fs::path& path, const std::string& owner, const std::string& mode) {
  if (fs::exists(path)) return;
  const fs::path draft = cat(path, ".part");
  fs::remove_all(draft);
  make_folder(draft);
  Placement{"", ""}.place(draft, {});
  const ProcessUser user = guest::find_user(owner).credentials;
  check(::chown(draft.c_str(), user.uid, user.gid), "set the owner of a cache");
  check(::chmod(draft.c_str(), tar::changed_permissions(mode, S_IFDIR)), "set the mode of a cache");
  fs::rename(draft, path);
}

void run(const std::string& command, std::span<const std::string> arguments) {
  if (command == "select" && arguments.size() >= 2)
    return select({arguments.begin() + 2, arguments.end()},
                  {arguments[0] == "1", tar::DockerIgnore{arguments[1]}});
  if (command == "whole" && arguments.size() == 2) return select_whole(arguments[1], arguments[0]);
  if (command == "place" && arguments.size() >= 3) {
    const fs::path home = arguments[1].empty() ? "/" : guest::find_user(arguments[1]).home;
    return Placement{arguments[1], arguments[2]}.place(home / arguments[0], arguments.subspan(3));
  }
  if (command == "folder" && arguments.size() == 2)
    return Placement{arguments[1], ""}.make(arguments[0]);
  if (command == "cache" && arguments.size() == 3)
    return create_cache(arguments[0], arguments[1], arguments[2]);
  if (command == "mount") return mount_all(arguments);
  if (command == "baseline") return record_baseline();
  if (command == "layer") return write_layer();
  throw Error(Code::invalid_argument, "this is a part of SPACE's builds");
}

}  // namespace

}  // namespace space::packer

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> arguments(argv, argv + argc);
    space::packer::run(arguments.at(1), std::span{arguments}.subspan(2));
    return 0;
  } catch (...) {
    (void)std::fprintf(stderr, "%s\n", space::Error::from().what());
    return 1;
  }
}
