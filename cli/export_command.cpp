

#include <fuseplan/export.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/subject.hpp"
#include "runtime/files.hpp"

namespace fuseplan {

Result<void> commands::export_files(const Fusion& fusion, const Options& options) {
  BOOST_OUTCOME_TRY(const Target target, choose_target(options));
  BOOST_OUTCOME_TRY(const Instance* instance, choose_instance(fusion, options));
  std::vector<Arguments> launches;
  for (std::size_t at = 0; at < std::max<std::size_t>(options.dims.size(), 1); ++at) {
    Options one = options;
    if (!options.dims.empty()) one.dims = {options.dims[at]};
    BOOST_OUTCOME_TRY(launches.emplace_back(), example_launch(instance->graph, one));
  }
  show_progress("planning");
  BOOST_OUTCOME_TRY(const Exported exported, export_fusion(fusion, target, launches));
  BOOST_OUTCOME_TRY(const std::filesystem::path folder, make_folder(options.output));
  BOOST_OUTCOME_TRY(write_files(
      {{folder / (exported.name + ".cu"), exported.cuda}, {folder / (exported.name + ".h"), exported.header}}));
  return print(fmt::format("wrote {0}.cu and {0}.h to {1}, with {2} variant{3} for sm_{4}\n", exported.name,
                           options.output, exported.variants, exported.variants == 1 ? "" : "s", target.architecture));
}

}  // namespace fuseplan
