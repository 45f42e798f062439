#include "cli/stage_log.hpp"

#include "codegen/graph/simplify.hpp"

namespace fuseplan {

StageObserver StageLog::begin(const Fusion& fusion, const TensorForms& forms) {
  const Module module = parse(fusion.source().text).value();
  start_ = std::chrono::steady_clock::now();
  const Graph elaborated = elaborate(module, fusion.name(), forms).value();
  add("elaborate", [&] { return show(elaborated); });
  const Graph simplified = simplify(elaborated);
  add("simplify", [&] { return show(simplified); });
  return [this](std::string_view stage, const std::function<std::string()>& dump) { add(stage, dump); };
}

void StageLog::add(std::string_view stage, const std::function<std::string()>& dump) {
  const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start_;
  if (stage == only_) text_ = dump();
  if (only_.empty())
    text_ +=
        fmt::format("{}# after {}, which took {:.3f} ms\n{}", text_.empty() ? "" : "\n", stage, spent.count(), dump());
  start_ = std::chrono::steady_clock::now();
}

}  // namespace fuseplan
