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

target_sources(onnxprobe_library PRIVATE ${PROJECT_SOURCE_DIR}/cmake/kernels.cpp)
onnxprobe_add_part(compare compare/tensors_impl)
onnxprobe_add_part(store store/builder_impl store/inventory_impl store/load_impl store/model_file_impl store/save_impl
                   store/structure_impl)
onnxprobe_add_part(runtime runtime/runtime_impl runtime/serve_impl runtime/worker_impl)
onnxprobe_add_part(formats formats/any_impl formats/pair_impl formats/recordings_impl)
onnxprobe_add_part(graph graph/dot/dot_impl graph/inputs_impl graph/lint/lint_impl graph/mapping/mapping_impl
                   graph/output_types_impl)
onnxprobe_add_part(check check/check_impl check/conformance_impl check/text_impl)
onnxprobe_add_part(examiner check/examiner_impl)
onnxprobe_add_part(locate locate/locate_impl)
onnxprobe_add_part(inquiry locate/inquiry_impl)
onnxprobe_add_part(engines locate/engines_impl)
onnxprobe_add_part(search locate/search_impl)
onnxprobe_add_part(blame locate/blame_impl)
onnxprobe_add_part(inputs inputs/generate_impl inputs/search_impl audit/text_impl)
onnxprobe_add_part(audit audit/audit_impl)
onnxprobe_add_part(precision precision/precision_impl precision/text_impl)
onnxprobe_add_part(eval eval/discover_impl eval/harness_impl eval/pytorch_impl eval/reference_impl eval/select_impl)
onnxprobe_add_part(json render/json/audit render/json/check render/json/compare render/json/eval render/json/graph render/json/inventory
                   render/json/locate render/json/precision render/json/shapes render/tables/read render/tables/write)
onnxprobe_add_part(html render/html/audit render/html/check render/html/compare render/html/locate
                   render/html/precision)
if(TARGET onnxprobe::onnxruntime)
  onnxprobe_add_part(onnxruntime adapters/onnxruntime/engine)
endif()
