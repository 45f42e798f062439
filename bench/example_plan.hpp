#pragma once

#include "cli/subject.hpp"

namespace fuseplan {

/// Goes from a description's text to the plan of the launch that `options` describe, and gives what
/// `finish(fusion, plan, arguments)` returns.
template <class Finish>
std::invoke_result_t<Finish, const Fusion&, Plan, Operands> with_example_plan(const std::string& text,
                                                                              const Options& options,
                                                                              const Target& target, Finish finish) {
  BOOST_OUTCOME_TRY(const Fusion fusion, Fusion::parse(text, options.fusion));
  BOOST_OUTCOME_TRY(const Instance* instance, choose_instance(fusion, options));
  BOOST_OUTCOME_TRY(const Arguments named, example_launch(instance->graph, options));
  BOOST_OUTCOME_TRY(const std::vector<Operand> arguments, fusion.in_order(named));
  BOOST_OUTCOME_TRY(Plan plan, fusion.plan(target, arguments));
  return finish(fusion, std::move(plan), arguments);
}

}  // namespace fuseplan
