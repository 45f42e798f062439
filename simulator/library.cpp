#include "simulator/library.hpp"

#include <algorithm>
#include <cstring>

#include "simulator/decode/decode.hpp"
#include "simulator/ptx/parser.hpp"

namespace fuseplan::simulator {
namespace {

Result<void> initialize(const Library& library, const Variable& variable, std::byte* data) {
  const std::vector<Variable>& variables = library.module.variables;
  for (const Term& term : variable.initializer) {
    u64 value = literal_bits(term, variable.type);
    if (!term.name.empty()) {
      const std::size_t index = std::ranges::find(variables, term.name, &Variable::name) - variables.begin();
      if (index >= library.addresses.size()) {
        return input_error("{} is set to {}, which is not a variable declared before it", variable.name, term.name);
      }
      value += library.addresses[index];
    }
    std::memcpy(data, &value, variable.type.bytes());
    data += variable.type.bytes();
  }
  return success();
}

Result<void> place_variables(Library& library, GlobalMemory& memory) {
  for (const Variable& variable : library.module.variables) {
    if (variable.space == Space::shared) {
      library.addresses.push_back(0);
      continue;
    }
    Allocation* allocation = memory.allocate(variable.bytes, AllocationKind::module_variable);
    if (allocation == nullptr) return input_error("{} cannot have {} bytes", variable.name, variable.bytes);
    library.addresses.push_back(allocation->base);
    BOOST_OUTCOME_TRY(initialize(library, variable, allocation->data));
  }
  return success();
}

}  // namespace

Result<std::unique_ptr<Library>> load_library(std::string ptx, GlobalMemory& memory) {
  auto library = std::make_unique<Library>();
  library->text = std::move(ptx);
  BOOST_OUTCOME_TRY(library->module, parse_ptx(library->text));
  if (Result<void> placed = place_variables(*library, memory); placed.has_error()) {
    release_variables(*library, memory);
    return placed.error();
  }
  return library;
}

void release_variables(const Library& library, GlobalMemory& memory) {
  for (const u64 address : library.addresses) memory.release(address, AllocationKind::module_variable);
}

Kernel* find_kernel(Library& library, std::string_view name) {
  for (Kernel& kernel : library.kernels) {
    if (kernel.function->name == name) return &kernel;
  }
  const auto function = std::ranges::find(library.module.functions, name, &Function::name);
  if (function == library.module.functions.end() || !function->is_kernel) return nullptr;
  Program program = decode_kernel(library.module, *function, library.addresses);
  return &library.kernels.emplace_back(Kernel{&library.module, &*function, std::move(program)});
}

}  // namespace fuseplan::simulator
