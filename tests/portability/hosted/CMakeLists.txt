# The tests that need no particular system, compiler or engine, for the hosted workflows of macOS and MSVC.
cmake_minimum_required(VERSION 3.22)
project(onnxprobe_hosted CXX)
enable_testing()

set(root ${PROJECT_SOURCE_DIR}/../../..)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_DISABLE_FIND_PACKAGE_onnxruntime ON)
add_subdirectory(${root} onnxprobe)
find_package(doctest CONFIG REQUIRED)

set(suites core/libraries core/text core/value compare/gates compare/hints compare/report compare/verdict shapes/model_inputs
           shapes/symbolic store/decimal store/loading store/round_trip store/saving)
list(TRANSFORM suites REPLACE "(.+)" "${root}/tests/\\1_test.cpp")
add_executable(suites ${suites})
set_target_properties(suites PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_executable(kernels ${root}/tests/kernels/properties_test.cpp)
add_library(test_main OBJECT ${root}/tests/support/main.cpp)

target_include_directories(test_main PUBLIC ${root}/tests)
target_link_libraries(test_main PUBLIC doctest::doctest onnxprobe::formats)
if(MSVC)
  target_compile_options(test_main PUBLIC /bigobj /utf-8 /Zc:preprocessor)
endif()
foreach(program suites kernels)
  target_link_libraries(${program} PRIVATE test_main)
  add_test(NAME ${program} COMMAND ${program} WORKING_DIRECTORY ${root})
endforeach()
