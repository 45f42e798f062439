// What nearly every file of the runtime includes.
#include <algorithm>
#include <filesystem>
#include <fuseplan/replay.hpp>
#include <mutex>

#include "codegen/call/launch_program.hpp"
#include "codegen/fusion_state.hpp"
#include "driver/driver.hpp"
