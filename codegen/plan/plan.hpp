#pragma once

#include <fuseplan/target.hpp>

#include "codegen/partition/buffers.hpp"
#include "codegen/plan/arguments.hpp"

namespace fuseplan {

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
};

/// The tensor that kernels write the line of a bad index to.
inline constexpr std::string_view status_tensor = "index.status";

/// Workspace buffers begin at multiples of this, and so must the workspace.
inline constexpr std::int64_t workspace_alignment = 256;

}  // namespace fuseplan
