#pragma once

// The one door to `Eigen::internal`, whose packet functions and traits are the same in Eigen 3.4 and 5.

#include <Eigen/Core>

namespace onnxprobe::detail::inline core {
namespace ei = Eigen::internal;
}  // namespace onnxprobe::detail::inline core
