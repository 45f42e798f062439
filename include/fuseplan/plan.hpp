#pragma once

#include <array>
#include <fuseplan/kernel_arg_id.hpp>
#include <fuseplan/target.hpp>

namespace fuseplan {

struct KernelArgument {
  KernelArgId id;
  std::string name;
  int offset = 0;  ///< In the packed buffer.
};

/// A kernel's signature and the layout of its packed arguments.
struct Signature {
  std::vector<KernelArgument> arguments;
  int bytes = 0;
};

/// A range of a kernel's blocks that does one job.
struct PieceSummary {
  std::string schedule;  ///< In words.
  std::vector<std::string> writes;
  DimExpr blocks;
};

/// One launch.
struct Kernel {
  std::string name;
  Signature signature;
  DimExpr blocks;  ///< A launch of none is skipped.
  int threads = 0;
  int cluster = 1;
  DimExpr shared_bytes;  ///< Dynamic.
  std::vector<PieceSummary> pieces;
  std::vector<std::string> reasons;  ///< Why it is not part of an earlier kernel.
  /// `blocks` and `threads` are along x. Only a user's own kernel has more than 1 along y or z.
  std::array<DimExpr, 2> blocks_yz{1, 1};
  std::array<int, 2> threads_yz{1, 1};
};

/// A tensor that kernels pass to later ones, at `offset` bytes into the workspace.
struct WorkspaceBuffer {
  std::string name;
  DimExpr offset, bytes;
};

/// One variant of a fusion: its kernels in launch order, for every launch whose guards hold.
struct Plan {
  Target target;
  std::vector<NumberExpr> guards;
  std::vector<Kernel> kernels;
  std::vector<WorkspaceBuffer> workspace;
  DimExpr workspace_bytes;
  std::string source;
  /// For each line of `source`, from the first, the line of the description that it comes from, or 0.
  std::vector<std::int32_t> source_lines;
};

/// Workspace buffers begin at multiples of this, and so must the workspace.
inline constexpr std::int64_t workspace_alignment = 256;

}  // namespace fuseplan
