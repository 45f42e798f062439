#include "inspect/compiled_launch.hpp"

#include "runtime/compile.hpp"

namespace fuseplan {

Result<CompiledLaunch> compile_launch(const Fusion& fusion, const Arguments& arguments, CompileOptions options,
                                      const ProgressObserver& progress) {
  if (options.cache.options().memory_bytes == 0)
    options.cache = Cache({options.cache.options().folder, options.cache.options().disk_bytes});
  const Target target = options.target.value();
  if (progress) progress("planning");
  BOOST_OUTCOME_TRY(const std::vector<Operand> operands, fusion.in_order(arguments));
  BOOST_OUTCOME_TRY(Bindings bindings, fusion.bind(operands));
  BOOST_OUTCOME_TRY(const Instance* instance, fusion.state().instance_for(operands));
  BOOST_OUTCOME_TRY(Plan plan, options.general ? fusion.general_plan(target, operands) : fusion.plan(target, operands));
  if (progress) progress("compiling");
  BOOST_OUTCOME_TRY(CompiledModule module, compile_plan(fusion, plan, operands, options));
  return CompiledLaunch{fusion,          arguments,        std::move(options), &instance->graph, std::move(bindings),
                        std::move(plan), std::move(module)};
}

}  // namespace fuseplan
