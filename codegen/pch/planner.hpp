// What nearly every file of the planner includes. Compiling it once takes a third off the build.
#include <fmt/format.h>

#include <algorithm>
#include <fuseplan/tensor.hpp>
#include <map>
#include <set>

#include "codegen/graph/graph.hpp"
