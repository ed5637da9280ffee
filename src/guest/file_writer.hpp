#pragma once

#include <sys/stat.h>

#include "guest/users.hpp"
#include "protocol/file_messages.hpp"

namespace space::guest {

// Writes one file atomically: the file changes only on `commit`, and destroying the writer earlier
// leaves it as it was. There are three exceptions. An `in_place` request writes directly into the
// file. So does a write in a folder that allows no temporary file, as in /proc. An append creates a
// missing file at once. Every method blocks.
class FileWriter {
 public:
  FileWriter(const User& user, const fs::path& path, const protocol::WriteFile& request);
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  void write(std::string_view bytes);
  void commit();

 private:
  void open_temp_file(const Fd& existing);
  void flush_append_buffer();
  void open_in_place(const protocol::WriteFile& request, const ProcessUser& owner);

  fs::path path_;
  std::optional<uint32_t> mode_;
  Fd folder_;
  Fd file_;
  // The temporary file in `folder_` that `commit` renames over the target. Empty if there is none.
  std::string temp_name_;
  // For an append, the bytes received so far. `commit` appends them with a single write(), so that
  // they cannot interleave with another writer's bytes.
  std::optional<std::string> append_buffer_;
  bool committed_ = false;
};

// Throws unless `file` is a regular file. Reading or writing a FIFO or a device could block the
// agent for ever.
struct stat require_regular(const Fd& file, const fs::path& path);

}  // namespace space::guest
