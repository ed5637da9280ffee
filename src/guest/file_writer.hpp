#pragma once

#include "guest/users.hpp"
#include "protocol/file_messages.hpp"

namespace space::guest {

// Writes one file so that it changes only on `commit`. Dropped before that, it leaves the file as
// it was, unless it was asked to write in place, though an append creates a missing file at once.
// Every call blocks.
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
  void open_in_place(const protocol::WriteFile& request);

  fs::path path_;
  std::optional<uint32_t> mode_;
  Fd folder_;
  Fd file_;
  std::string temp_name_;  // The name being written, if the file is to be replaced.
  // What is to be appended. It goes in one write, so that it cannot mix with another writer's
  // bytes.
  std::optional<std::string> append_buffer_;
  bool committed_ = false;
};

// Throws unless `file` is a regular file: any other kind could block the agent for ever.
void require_regular(const Fd& file, const fs::path& path);

}  // namespace space::guest
