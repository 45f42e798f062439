#pragma once

#include "inspect/profile.hpp"

namespace fuseplan {

/// A plan for a terminal, with its sizes worked out for `bindings`.
[[nodiscard]] Result<std::string> plan_text(const Graph& graph, const Plan& plan, const Bindings& bindings);

[[nodiscard]] std::string profile_text(const Graph& graph, const Profile& profile);

/// Each tensor's type, shape and first elements.
[[nodiscard]] std::string tensors_text(const HostTensors& tensors);

}  // namespace fuseplan
