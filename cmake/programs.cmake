# What the project's own programs share. None of it reaches a user's targets.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_library(onnxprobe_warnings INTERFACE)
if(ONNXPROBE_DEVELOP)
  target_compile_options(onnxprobe_warnings INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
  # Before 12.3, GCC raises these two inside its own AVX-512 intrinsics, for any use of Eigen. Other builds keep them.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12.3
     AND CMAKE_CXX_FLAGS_DEVELOP MATCHES "-march=native")
    target_compile_options(onnxprobe_warnings INTERFACE -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
endif()

target_link_libraries(onnxprobe_library PRIVATE onnxprobe_warnings)

# The library never reads ONNXPROBE_WITH_ONNXRUNTIME; the programs do.
add_library(onnxprobe_everything INTERFACE)
target_link_libraries(onnxprobe_everything INTERFACE onnxprobe::compiled onnxprobe_warnings)
if(TARGET onnxprobe::onnxruntime)
  target_compile_definitions(onnxprobe_everything INTERFACE ONNXPROBE_WITH_ONNXRUNTIME)
else()
  message(STATUS "ONNX Runtime was not found: the commands and tests that run models are left out")
endif()

# Parses the dependencies' headers once for all programs that share these compiler options.
function(onnxprobe_add_precompiled kind)
  add_library(onnxprobe_${kind}_options INTERFACE)
  target_link_libraries(onnxprobe_${kind}_options INTERFACE onnxprobe_everything)
  target_compile_options(onnxprobe_${kind}_options INTERFACE ${ARGN})
  add_library(onnxprobe_${kind}_headers OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/cmake/precompiled.cpp)
  target_link_libraries(onnxprobe_${kind}_headers PRIVATE onnxprobe_${kind}_options)
  target_precompile_headers(onnxprobe_${kind}_headers PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp)
endfunction()

onnxprobe_add_precompiled(preset)
# Most tests take longer to optimise than to run. Where the preset does not optimise, one kind is enough.
if(CMAKE_CXX_FLAGS_DEVELOP MATCHES "-O0")
  set(onnxprobe_quick preset)
else()
  set(onnxprobe_quick quick)
  onnxprobe_add_precompiled(quick -O0 -D_GLIBCXX_ASSERTIONS)
endif()

# onnxprobe_add_program(NAME [QUICK] SOURCE...): a program that links onnxprobe::compiled. With QUICK, its own code is
# not optimised.
function(onnxprobe_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program QUICK "" "")
  set(kind preset)
  if(program_QUICK)
    set(kind ${onnxprobe_quick})
  endif()
  add_executable(${name} ${program_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE onnxprobe::compiled onnxprobe_${kind}_options)
  target_precompile_headers(${name} REUSE_FROM onnxprobe_${kind}_headers)
endfunction()
