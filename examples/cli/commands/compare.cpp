#include <iostream>

#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/render/json.hpp>
#include "../command.hpp"
#include "../tolerance_flags.hpp"
