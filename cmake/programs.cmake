# What the project's own programs share. None of it reaches a user's targets.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_library(onnxprobe_warnings INTERFACE)
if(ONNXPROBE_DEVELOP)
  target_compile_options(onnxprobe_warnings INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
endif()

# Every dependency. The library never reads ONNXPROBE_WITH_ONNXRUNTIME; the programs do.
add_library(onnxprobe_everything INTERFACE)
target_link_libraries(onnxprobe_everything INTERFACE onnxprobe::formats onnxprobe_warnings)
if(TARGET onnxprobe::onnxruntime)
  target_link_libraries(onnxprobe_everything INTERFACE onnxprobe::onnxruntime)
  target_compile_definitions(onnxprobe_everything INTERFACE ONNXPROBE_WITH_ONNXRUNTIME)
else()
  message(STATUS "ONNX Runtime was not found: the commands and tests that run models are left out")
endif()

# Parses the dependencies' headers once for all programs.
add_library(onnxprobe_precompiled OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/cmake/precompiled.cpp)
target_link_libraries(onnxprobe_precompiled PRIVATE onnxprobe_everything)
target_precompile_headers(onnxprobe_precompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp)

function(onnxprobe_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE onnxprobe_everything)
  target_precompile_headers(${name} REUSE_FROM onnxprobe_precompiled)
endfunction()
