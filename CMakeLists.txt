cmake_minimum_required(VERSION 3.22)

file(STRINGS include/onnxprobe/core/version.hpp version_line REGEX "version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(
  onnxprobe
  VERSION ${version}
  DESCRIPTION "Store, infer, compare and check the tensors of ONNX models"
  LANGUAGES CXX)

option(ONNXPROBE_BUILD_TOOL "Build the onnxprobe tool" ${PROJECT_IS_TOP_LEVEL})
option(ONNXPROBE_INSTALL "Install the headers, the CMake package and the tool" ${PROJECT_IS_TOP_LEVEL})
option(ONNXPROBE_INSTALL_COMPILED "Install the library of onnxprobe::compiled too" ${ONNXPROBE_BUILD_TOOL})
option(ONNXPROBE_DEVELOP "Build the tests, examples and benchmarks, with warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

if(ONNXPROBE_TEST_ADAPTERS)
  include(tests/adapters/libraries.cmake)
endif()

include(cmake/onnxprobe-targets.cmake)
onnxprobe_define_targets("${PROJECT_SOURCE_DIR}/include")
if(ONNXPROBE_BUILD_TOOL OR ONNXPROBE_DEVELOP)
  include(cmake/tool-packages.cmake)
endif()
if(NOT TARGET onnxprobe::compare)
  message(FATAL_ERROR "onnxprobe needs Eigen 3.4 or later. Install it, or define Eigen3::Eigen first.")
endif()

if(MSVC OR NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
  set_property(GLOBAL PROPERTY onnxprobe_lack_of_compiled "GCC or Clang")
elseif(TARGET onnxprobe::formats AND NOT TARGET onnxprobe::compiled)
  include(cmake/library.cmake)
endif()
if(NOT TARGET onnxprobe::compiled AND (ONNXPROBE_BUILD_TOOL OR ONNXPROBE_DEVELOP OR ONNXPROBE_INSTALL_COMPILED))
  _onnxprobe_why_undefined(why compiled)
  message(FATAL_ERROR "${why}")
endif()

if(ONNXPROBE_BUILD_TOOL OR ONNXPROBE_DEVELOP)
  include(cmake/programs.cmake)
  add_subdirectory(tools/onnxprobe)
endif()

if(ONNXPROBE_INSTALL)
  include(cmake/install.cmake)
endif()

if(ONNXPROBE_DEVELOP)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
