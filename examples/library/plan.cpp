// Builds a fusion in C++ and plans it. It links the planner alone, and needs no CUDA.
#include <fuseplan/build.hpp>

using namespace fuseplan;

int main() {
  const DimExpr rows = DimExpr::size("M");
  const DimExpr width = DimExpr::size("H");
  build::Builder builder("scaled_softmax");
  const build::Value x = builder.tensor("x", DType::bf16, {rows, width});
  const build::Value scale = builder.number("scale", DType::f64, 0.125);
  builder.result("y", build::call("softmax", {x * scale, build::keyword("axis", -1)}));
  const Fusion fusion = builder.finish().value();
  fmt::print("{}", fusion.source().text);

  const Plan plan = fusion.plan(target_named("sm_90").value(), {Extents{8, 4096}}).value();
  for (const Kernel& kernel : plan.kernels) {
    fmt::print("{} runs {} blocks of {} threads\n", kernel.name, show(kernel.blocks), kernel.threads);
    for (const auto& [id, name, offset] : kernel.signature.arguments)
      fmt::print("  {} {}: {}\n", id.type(), name, show(id));
  }
}
