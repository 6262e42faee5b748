#pragma once

// Golden files. The one-line checks for doctest and GoogleTest are in adapters/.

#include <onnxprobe/testing/golden.hpp>
