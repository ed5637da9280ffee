#include <memory>
#include <vector>

#include "cli/commands/client_flags.hpp"
#include "cli/commands/warm_pool.hpp"

namespace space::cli {

namespace {

// The flags of the commands for templates and volumes.
class ImageCommands : ClientFlags {
 public:
  explicit ImageCommands(CommandTree& tree) : ClientFlags(tree) {
    add_templates(tree.add_group("template", "Import, build, tag and delete templates"));
    add_volumes(tree.add_group("volume", "Keep disks that outlive sandboxes"));
  }

 private:
  void add_release_settings(CLI::App& command) {
    repeatable(command, "--publish-tag", build_.tags, "A tag to move to it; latest by default");
    setting(command, "--username", build_.username,
            "For the registry, with the password on standard input");
    setting(command, "--registry", build_.registry,
            "The host that the login is for; that of the first image by default");
    switch_for(command, "--start", build_.start, "Start its ENTRYPOINT and CMD with every sandbox");
    switch_for(command, "--force", build_.force, "Take nothing from the cache");
    switch_for(command, "--pull", build_.pull, "Fetch images again, even if they have been before");
    switch_for(command, "--async", build_.in_background, "Print the build's id, and do not wait");
    add_size_settings(command, build_.sandbox);
    tree_.add_json(command);
  }

  void add_templates(CLI::App* group) {
    tree_.add_json(add_client_command(
        "list", "List templates and their releases",
        [this] { return template_list(client(), tree_.format()); }, group));

    CLI::App& import = add_client_command(
        "import", "Make a template of an image",
        [this] { return template_import(client(), build_, tree_.format()); }, group);
    import.add_option("name", build_.name, "NAME or NAME:TAG");
    import.add_option("source", build_.source,
                      "docker://IMAGE, oci-archive:FILE or docker-archive:FILE");
    import.add_option("--list", build_.list, "A file with SOURCE or NAME SOURCE on each line");
    setting(import, "--parallel", build_.parallel, "How many of a list at once")
        ->check(CLI::Range(1, 64));
    add_release_settings(import);

    CLI::App& build = add_client_command(
        "build", "Build a template from a Dockerfile or a recipe, or a system template",
        [this] { return template_build(client(), build_, tree_.format()); }, group);
    build.add_option("name", build_.name, "NAME or NAME:TAG")->required();
    build.add_option("folder", build_.source,
                     "What COPY takes from; the present folder by default");
    build.add_option("-f,--file", build_.file, "The Dockerfile, or a recipe that ends in .json");
    setting(build, "--target", build_.target, "The stage to stop at");
    repeatable(build, "--build-arg", build_.arguments, "NAME=VALUE");
    setting(build, "--build-memory-mib", build_.builder_memory_mib,
            "The memory of the guests that run the steps");
    switch_for(build, "--offline", build_.offline, "Let the steps reach nothing");
    add_network_settings(build, build_.sandbox);
    add_release_settings(build);

    CLI::App& status = add_client_command(
        "status", "Follow a build to its end",
        [this] { return template_status(client(), name_, other_, tree_.format()); }, group);
    status.add_option("name", name_, "The template")->required();
    status.add_option("job", other_, "The build; the latest by default");
    tree_.add_json(status);

    CLI::App& cancel = add_client_command(
        "cancel", "Cancel a build", [this] { return template_cancel(client(), name_, other_); },
        group);
    cancel.add_option("name", name_, "The template")->required();
    cancel.add_option("job", other_, "The build")->required();

    CLI::App& tag = add_client_command(
        "tag", "Move a tag to a release", [this] { return template_tag(client(), name_, other_); },
        group);
    tag.add_option("release", name_, "NAME:TAG or NAME@DIGEST")->required();
    tag.add_option("tag", other_, "The tag")->required();

    CLI::App& base = add_client_command(
        "base-snapshot", "Show or set whether a booted guest is saved ahead of the first create",
        [this] {
          return base_snapshot_policy(client(), name_, ensures_base_, build_.sandbox,
                                      tree_.format());
        },
        group);
    base.add_option("name,--template", name_, "The template")->required();
    base.add_option("--state", ensures_base_, "true or false");
    base.add_option("--vcpu", build_.sandbox.vcpu, "Of the sandboxes that it is for");
    base.add_option("--memory-mib", build_.sandbox.memory_mib, "Likewise");
    tree_.add_json(base);

    add_client_command(
        "delete", "Delete templates, tags or releases",
        [this] { return template_delete(client(), names_); }, group)
        .add_option("references", names_, "NAME, NAME:TAG or NAME@DIGEST")
        ->required();
  }

  void add_volumes(CLI::App* group) {
    CLI::App& create = add_client_command(
        "create", "Create a volume, and print its id",
        [this] { return volume_create(client(), name_, size_gib_); }, group);
    create.add_option("name", name_, "A name to know it by")->required();
    setting(create, "--size-gib", size_gib_, "The most that it can hold");
    tree_.add_json(add_client_command(
        "list", "List volumes", [this] { return volume_list(client(), tree_.format()); }, group));
    add_client_command(
        "delete", "Delete volumes, with all that they hold",
        [this] { return volume_delete(client(), names_); }, group)
        .add_option("volumes", names_, "Their names or ids")
        ->required();
  }

  BuildOptions build_;
  std::string name_;
  std::string other_;
  std::vector<std::string> names_;
  std::optional<bool> ensures_base_;
  int64_t size_gib_ = 10;
};

}  // namespace

std::shared_ptr<void> add_image_commands(CommandTree& tree) {
  return std::make_shared<ImageCommands>(tree);
}

}  // namespace space::cli
