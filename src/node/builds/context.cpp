#include "node/builds/context.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/crypto.hpp"
#include "node/builds/image_file.hpp"

namespace space::node {

namespace {

// Returns the length of the shortest prefix of `name`, in whole path components, that matches
// `pattern`, or npos if none does.
size_t matching_start(std::string_view pattern, std::string_view name) {
  for (size_t end = 0;; end = std::min(name.find('/', end + 1), name.size())) {
    if (tar::path_matches(pattern, name.substr(0, end))) return end;
    if (end == name.size()) return std::string::npos;
  }
}

}  // namespace

BuildContext::BuildContext(fs::path archive, ImageLimits limits) : archive_(std::move(archive)) {
  const Fd file = open_file(archive_, O_RDONLY);
  tar::Reader reader{file.get()};
  SizeCounter counter{limits, "the context"};
  while (tar::Entry entry = reader.next()) {
    counter.count(entry);
    const char* symbolic = archive_entry_symlink(entry);
    const char* hard = archive_entry_hardlink(entry);
    Item item{tar::name_of(entry), tar::is_folder(entry), symbolic == nullptr ? "" : symbolic};
    Sha256 hash;
    hash.add(
        cat(archive_entry_mode(entry), ' ', item.link, '\0', hard == nullptr ? "" : hard, '\0'));
    for (std::string_view piece; !(piece = reader.read()).empty();) hash.add(piece);
    item.digest = hash.hex();
    items_.push_back(std::move(item));
  }
}

// Resolves the symbolic links in a COPY source's path, as long as their targets are in the context.
std::string BuildContext::follow_links(std::string name) const {
  constexpr int kMaxLinks = 40;
  for (int count = 0; count < kMaxLinks; ++count) {
    const auto found = std::ranges::find_if(items_, [&](const Item& item) {
      return !item.link.empty() && (name == item.name || name.starts_with(item.name + '/'));
    });
    if (found == items_.end()) break;
    const std::string target = tar::clean_name((fs::path{"/"} / found->name)
                                                   .parent_path()
                                                   .append(found->link)
                                                   .lexically_normal()
                                                   .native());
    if (std::ranges::find(items_, target, &Item::name) == items_.end()) break;
    name.replace(0, found->name.size(), target);
  }
  return name;
}

BuildContext::Selection BuildContext::select(const std::vector<std::string>& sources,
                                             const tar::CopyRules& rules) const {
  Selection selection;
  bool has_folder = rules.keeps_parents;
  for (const std::string& source : sources) {
    const std::string named = tar::clean_name(source);
    const std::string pattern = follow_links(named);
    bool is_found = pattern.empty();
    for (size_t index = 0; index < items_.size(); ++index) {
      const Item& item = items_[index];
      const size_t end = matching_start(pattern, item.name);
      if (end == std::string::npos) continue;
      is_found = true;
      const bool is_folder = end < item.name.size() || item.is_folder;
      has_folder |= is_folder;
      // A source that is a link keeps the link's name.
      const std::string match = pattern == named ? item.name.substr(0, end) : named;
      const auto name =
          rules.name_of(source, match, tar::clean_name(item.name.substr(end)), is_folder);
      if (!name) continue;
      selection.names[index] = *name;
      if (!is_folder) selection.files.push_back(*name);
    }
    if (!is_found && named.find_first_of("*?[") == std::string::npos)
      throw Error(Code::not_found, quote(source),
                  " is not in the build's context, or .dockerignore leaves it out");
  }
  selection.is_one_file = !has_folder && selection.names.size() == 1;
  Sha256 hash;
  for (const auto& [index, name] : selection.names) hash.add(cat(name, '\0', items_[index].digest));
  selection.digest = cat(hash.hex(), selection.is_one_file);
  return selection;
}

void BuildContext::write(const Selection& selection, const fs::path& file) const {
  const Fd source = open_file(archive_, O_RDONLY);
  const Fd target = open_file(file, O_WRONLY | O_CREAT | O_TRUNC);
  tar::Reader reader{source.get()};
  tar::Writer writer{target.get()};
  if (!selection.is_one_file) writer.add(".", S_IFDIR | 0755);
  std::map<std::string, std::string> renamed;
  for (size_t index = 0; tar::Entry entry = reader.next(); ++index) {
    const auto found = selection.names.find(index);
    if (found == selection.names.end()) continue;
    if (const char* first = archive_entry_hardlink(entry)) {
      if (!renamed.contains(first))
        throw Error(Code::invalid_argument, quote(items_[index].name),
                    " is a hard link to a file that is not copied with it");
      archive_entry_copy_hardlink(entry, renamed.at(first).c_str());
    }
    archive_entry_copy_pathname(entry, (renamed[items_[index].name] = found->second).c_str());
    archive_entry_set_uid(entry, 0);
    archive_entry_set_gid(entry, 0);
    writer.copy(entry, reader);
  }
  writer.finish();
}

}  // namespace space::node
