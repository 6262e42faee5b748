# The heavy parts of the headers, each compiled once for the tool, the examples and the tests. It is never installed.
# include/onnxprobe/core/prebuilt.hpp says how the headers take part.

add_library(onnxprobe_library STATIC)
target_link_libraries(onnxprobe_library PRIVATE onnxprobe_preset_options)
target_precompile_headers(onnxprobe_library REUSE_FROM onnxprobe_preset_headers)

# onnxprobe_add_part(NAME HEADER...) compiles the definitions in these headers as one file.
function(onnxprobe_add_part name)
  list(TRANSFORM ARGN REPLACE "(.+)" "#include <onnxprobe/\\1.hpp>\n" OUTPUT_VARIABLE includes)
  list(JOIN includes "" includes)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/parts/${name}.cpp CONTENT "${includes}")
  target_sources(onnxprobe_library PRIVATE ${PROJECT_BINARY_DIR}/parts/${name}.cpp)
endfunction()

# Each part compiles again the inline code that it shares with the others, so there are few. The slowest comes first.
onnxprobe_add_part(
  diagnoses audit/audit_impl audit/text_impl check/check_impl check/conformance_impl check/text_impl locate/locate_impl
  precision/precision_impl precision/text_impl repair/repair_impl repair/text_impl)
onnxprobe_add_part(
  graph graph/dot/dot_impl graph/inputs_impl graph/lint/lint_impl graph/mapping/mapping_impl graph/types_impl
  inputs/generate_impl inputs/search_impl eval/discover_impl eval/harness_impl eval/pytorch_impl eval/reference_impl
  eval/select_impl)
onnxprobe_add_part(
  render render/json/audit render/json/check render/json/compare render/json/eval render/json/graph
  render/json/inventory render/json/locate render/json/precision render/json/shapes render/tables/read
  render/tables/write render/html/audit render/html/check render/html/compare render/html/locate render/html/precision
  render/html/repair render/json/repair)
onnxprobe_add_part(decode decode/decode_impl)
onnxprobe_add_part(decode_text decode/text_impl render/json/decode render/html/decode)
set(files
    store/builder_impl store/inventory_impl store/load_impl store/model_file_impl store/save_impl store/structure_impl
    formats/any_impl formats/pair_impl formats/recordings_impl runtime/runtime_impl runtime/serve_impl
    runtime/worker_impl)
if(TARGET onnxprobe::onnxruntime)
  list(APPEND files adapters/onnxruntime/engine)
endif()
onnxprobe_add_part(files ${files})
target_sources(onnxprobe_library PRIVATE ${PROJECT_SOURCE_DIR}/cmake/kernels.cpp)
