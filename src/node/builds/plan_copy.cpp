// Plans the step of a COPY or an ADD.
#include "base/crypto.hpp"
#include "model/words.hpp"
#include "node/builds/build_guest.hpp"
#include "node/builds/plan.hpp"
#include "tar/file_mode.hpp"

namespace space::node {

namespace {

bool is_git_source(std::string_view source) {
  return source.starts_with("git@") || source.starts_with("git://") ||
         source.starts_with("ssh://") ||
         (is_http_url(source) && source.substr(0, source.find('#')).ends_with(".git"));
}

// Returns the SHA-256 in the value of --checksum, or "" if there is no value.
std::string parse_checksum(const std::string& checksum) {
  constexpr std::string_view kPrefix = "sha256:";
  if (checksum.empty()) return {};
  if (!checksum.starts_with(kPrefix) || checksum.size() != kPrefix.size() + 64 ||
      !is_lower_hex(checksum.substr(kPrefix.size())))
    throw Error(Code::invalid_argument, "--checksum must be sha256: and 64 hex digits");
  return checksum.substr(kPrefix.size());
}

FileSource inline_source(std::string name, std::string content) {
  std::string digest = cat(sha256_hex(content), name);
  return {FileSource::FromMemory{std::move(name), std::move(content)}, std::move(digest)};
}

Task<std::vector<FileSource>> find_copy_sources(const Instruction& instruction,
                                                const Environment& variables, SourceFinder& finder,
                                                BuildBudget& budget) {
  SourceFinder::Query query{.from = instruction.from,
                            .upload = instruction.upload,
                            .keeps_parents = instruction.keeps_parents};
  for (const std::string& pattern : instruction.excludes)
    query.excludes.push_back(expand(pattern, variables, budget));
  const std::string checksum = parse_checksum(expand(instruction.checksum, variables, budget));
  std::vector<FileSource> found;
  for (size_t index = 0; index + 1 < instruction.words.size(); ++index) {
    const std::string source = expand(instruction.words[index], variables, budget);
    if (instruction.content) {
      found.push_back(inline_source(source, *instruction.content));
    } else if (is_git_source(source)) {
      throw Error(Code::invalid_argument, "a Git repository cannot be added: clone it with RUN");
    } else if (!is_http_url(source)) {
      query.sources.push_back(source);
    } else if (instruction.verb == Instruction::Verb::add) {
      Download download{source, checksum};
      found.push_back(co_await finder.locate(std::move(download)));
    } else {
      throw Error(Code::invalid_argument, "only ADD can fetch a URL");
    }
  }
  if (!checksum.empty() && (found.size() != 1 || !query.sources.empty()))
    throw Error(Code::invalid_argument, "--checksum needs one URL as the only source");
  if (!query.sources.empty()) found.push_back(co_await finder.select(std::move(query)));
  for (const InlineFile& file : instruction.files)
    found.push_back(inline_source(
        file.name, file.expands ? expand_document(file.text, variables, budget) : file.text));
  co_return found;
}

// Returns the names of the files in `source` that are unpacked if they are tar archives.
std::vector<std::string> names_to_unpack(const Instruction& instruction, const FileSource& source) {
  if (instruction.verb != Instruction::Verb::add) return {};
  if (const auto* download = std::get_if<Download>(&source.origin);
      download != nullptr && instruction.unpacks.value_or(false))
    return {download->file_name()};
  if (const auto* local = std::get_if<FileSource::FromContext>(&source.origin);
      local != nullptr && instruction.unpacks.value_or(true))
    return local->selection.files;
  return {};
}

}  // namespace

Task<BuildStep> plan_copy(const Instruction& instruction, const StagePlan& stage,
                          SourceFinder& finder, BuildBudget& budget) {
  const Environment variables = stage.variables();
  const std::string mode = expand(instruction.mode, variables, budget);
  tar::changed_permissions(mode, 0);  // This is called only because it throws for a bad mode.
  const std::string owner = instruction.user.empty() && instruction.copies_as_user
                                ? stage.config.user
                                : expand(instruction.user, variables, budget);
  fs::path destination =
      (fs::path{stage.config.workdir} / expand(instruction.words.back(), variables, budget))
          .lexically_normal();
  std::vector<FileSource> sources =
      co_await find_copy_sources(instruction, variables, finder, budget);
  if (sources.size() > 1) destination /= "";

  BuildStep step;
  for (FileSource& source : sources) {
    budget.spend_bytes(destination.native().size() + owner.size() + mode.size());
    protocol::ProcessSpec place = packer_command({"place", destination, owner, mode});
    std::ranges::copy(names_to_unpack(instruction, source), std::back_inserter(place.argv));
    step.commands.push_back({std::move(place), std::move(source)});
  }
  co_return step;
}

}  // namespace space::node
