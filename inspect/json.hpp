#pragma once

#include "inspect/profile.hpp"

namespace fuseplan {

/// A plan with its sizes worked out for `bindings`. The format is in docs/command-line.md.
[[nodiscard]] Result<std::string> plan_json(const Graph& graph, const Plan& plan, const Bindings& bindings);

[[nodiscard]] std::string profile_json(const Graph& graph, const Profile& profile);

}  // namespace fuseplan
