# onnxprobe::compiled: the heavy parts of the headers, each compiled once. It is built only for a target that links it,
# or to be installed. include/onnxprobe/core/prebuilt.hpp says how the headers take part.

include(${CMAKE_CURRENT_LIST_DIR}/kernels.cmake)

# Each part compiles again the inline code that it shares with the others, so there are few. The slowest comes first.
set(parts diagnoses graph render files core)
if(TARGET onnxprobe::onnxruntime)
  list(APPEND parts onnxruntime)
endif()
list(TRANSFORM parts REPLACE "(.+)" "${CMAKE_CURRENT_LIST_DIR}/parts/\\1.cpp")

add_library(onnxprobe_library STATIC ${parts})
add_library(onnxprobe::compiled ALIAS onnxprobe_library)
onnxprobe_add_kernels(onnxprobe_library)

target_link_libraries(onnxprobe_library PUBLIC onnxprobe::formats $<TARGET_NAME_IF_EXISTS:onnxprobe::onnxruntime>)
target_compile_definitions(onnxprobe_library INTERFACE ONNXPROBE_DETAIL_PREBUILT)
target_compile_options(onnxprobe_library PRIVATE -fno-fast-math "SHELL:-include \"${CMAKE_CURRENT_LIST_DIR}/parts/settings.hpp\"")
set_target_properties(
  onnxprobe_library
  PROPERTIES OUTPUT_NAME onnxprobe
             DEBUG_POSTFIX ""
             POSITION_INDEPENDENT_CODE ON
             CXX_EXTENSIONS OFF
             CXX_SCAN_FOR_MODULES OFF
             UNITY_BUILD OFF)
if(NOT ONNXPROBE_INSTALL OR NOT ONNXPROBE_INSTALL_COMPILED)
  set_target_properties(onnxprobe_library PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
