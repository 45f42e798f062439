#pragma once

#include <fuseplan/adt/result.hpp>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "simulator/machine/global_memory.hpp"
#include "simulator/program.hpp"
#include "simulator/ptx/syntax.hpp"

namespace fuseplan::simulator {

struct KernelAttributes {
  std::optional<u32> dynamic_shared_limit;  ///< If it was opted into.
  bool allows_large_clusters = false;
};

/// What a CUkernel stands for.
struct Kernel {
  const Module* module;
  const Function* function;
  Program program;
  std::map<int, KernelAttributes> attributes;  ///< By GPU, where any was set.

  [[nodiscard]] KernelAttributes attributes_on(int gpu) const {
    const auto found = attributes.find(gpu);
    return found != attributes.end() ? found->second : KernelAttributes{};
  }
};

/// What a CUlibrary stands for. Its parts point at each other, so it never moves.
struct Library {
  std::string text;
  Module module;
  std::vector<u64> addresses;  ///< Of each of the module's variables; 0 for those in shared memory.
  std::list<Kernel> kernels;   ///< Those asked for so far.
};

/// Parses `ptx` and puts its variables in `memory`.
[[nodiscard]] Result<std::unique_ptr<Library>> load_library(std::string ptx, GlobalMemory& memory);

void release_variables(const Library& library, GlobalMemory& memory);

/// The kernel called `name`, decoded on first use; or null.
[[nodiscard]] Kernel* find_kernel(Library& library, std::string_view name);

}  // namespace fuseplan::simulator
