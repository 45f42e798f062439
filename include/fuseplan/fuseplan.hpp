// The whole library. A program that links only the planner includes fusion.hpp, build.hpp, own_kernel.hpp or
// export.hpp.
#pragma once

#include <fuseplan/build.hpp>
#include <fuseplan/executable.hpp>
#include <fuseplan/export.hpp>
#include <fuseplan/own_kernel.hpp>
#include <fuseplan/replay.hpp>
