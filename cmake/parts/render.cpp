// JSON, HTML and tables.

#include <onnxprobe/render/ci/ci_impl.hpp>
#include <onnxprobe/render/html/audit.hpp>
#include <onnxprobe/render/html/check.hpp>
#include <onnxprobe/render/html/compare.hpp>
#include <onnxprobe/render/html/decode.hpp>
#include <onnxprobe/render/html/locate.hpp>
#include <onnxprobe/render/html/precision.hpp>
#include <onnxprobe/render/html/repair.hpp>
#include <onnxprobe/render/json/audit.hpp>
#include <onnxprobe/render/json/check.hpp>
#include <onnxprobe/render/json/compare.hpp>
#include <onnxprobe/render/json/decode.hpp>
#include <onnxprobe/render/json/eval.hpp>
#include <onnxprobe/render/json/graph.hpp>
#include <onnxprobe/render/json/inventory.hpp>
#include <onnxprobe/render/json/locate.hpp>
#include <onnxprobe/render/json/precision.hpp>
#include <onnxprobe/render/json/repair.hpp>
#include <onnxprobe/render/json/shapes.hpp>
#include <onnxprobe/render/tables/read.hpp>
#include <onnxprobe/render/tables/write.hpp>
