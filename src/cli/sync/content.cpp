#include "cli/sync/content.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace space::cli::sync {

void Content::read(const std::function<void(std::string_view)>& sink) const {
  const Fd from = open_file(file, O_RDONLY);
  std::string buffer(std::min(size, kMiB), '\0');
  for (int64_t done = 0; done < size;) {
    const ssize_t count =
        check(::pread(from.get(), buffer.data(), std::min(size - done, kMiB), offset + done),
              "read ", file);
    if (count == 0) throw Error(Code::conflict, quote(file.native()), " has shrunk: sync again");
    sink({buffer.data(), static_cast<size_t>(count)});
    done += count;
  }
}

}  // namespace space::cli::sync
