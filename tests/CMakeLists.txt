find_package(doctest CONFIG REQUIRED)

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest onnxprobe_warnings)
target_compile_features(test_main PUBLIC cxx_std_20)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(test_main PRIVATE -O0)

add_custom_target(test_suites)

option(ONNXPROBE_JOIN_TESTS "Compile the folders' tests as one program: quicker from scratch, slower after an edit" OFF)
mark_as_advanced(ONNXPROBE_JOIN_TESTS)

# Programs that the tests start or load.
add_custom_target(test_helpers)
if(TARGET onnxprobe::onnxruntime)
  onnxprobe_add_program(test_worker QUICK support/worker.cpp)
  add_library(test_custom_ops MODULE support/custom_ops.cpp)
  # It takes ONNX Runtime's headers only, so that any version can load it.
  target_include_directories(test_custom_ops SYSTEM PRIVATE $<TARGET_PROPERTY:onnxprobe::onnxruntime,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_features(test_custom_ops PRIVATE cxx_std_20)
  add_dependencies(test_helpers test_worker test_custom_ops)
endif()

# A folder's tests are compiled as one file, because every file that uses a header-only library compiles it again. Its
# with_runtime/ holds those that need ONNX Runtime. All run from the project's root.
function(onnxprobe_add_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(TARGET onnxprobe::onnxruntime)
    file(GLOB runtime_sources CONFIGURE_DEPENDS ${folder}/with_runtime/*.cpp)
  endif()
  if(NOT sources AND NOT runtime_sources)
    return()
  endif()
  set(program test_${folder})
  if(ONNXPROBE_JOIN_TESTS)
    set(program test_joined)
    set(filter --source-file=${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*)
  endif()
  if(NOT TARGET ${program})
    onnxprobe_add_program(${program} ${ARGN})
    target_link_libraries(${program} PRIVATE test_main)
    set_target_properties(${program} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    add_dependencies(${program} test_helpers)
    add_dependencies(test_suites ${program})
  endif()
  target_sources(${program} PRIVATE ${sources} ${runtime_sources})
  add_test(NAME ${folder} COMMAND ${program} ${filter} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${folder} PROPERTIES LABELS suite ENVIRONMENT ONNXPROBE_TOOL=$<TARGET_FILE:onnxprobe_tool>
                                            FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

foreach(folder core compare shapes store formats graph runtime trace check locate decode inputs audit precision repair eval project)
  onnxprobe_add_tests(${folder} QUICK)
endforeach()

# scripts/test-adapters.sh says where these libraries are, and builds and runs this.
if(TARGET onnxprobe::openvino AND TARGET onnxprobe::opencv_dnn AND TARGET onnxprobe::onnxruntime)
  onnxprobe_add_program(test_adapters QUICK EXCLUDE_FROM_ALL adapters/engines_test.cpp)
  target_link_libraries(test_adapters PRIVATE test_main onnxprobe::openvino onnxprobe::opencv_dnn)
  onnxprobe_add_program(test_types QUICK EXCLUDE_FROM_ALL adapters/types_test.cpp)
  target_link_libraries(test_types PRIVATE test_main openvino::runtime opencv_dnn)
  onnxprobe_add_program(test_catch2 QUICK EXCLUDE_FROM_ALL adapters/catch2_test.cpp)
  target_include_directories(test_catch2 PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  add_executable(test_torch EXCLUDE_FROM_ALL adapters/torch_test.cpp)
  target_link_libraries(test_torch PRIVATE onnxprobe::compare test_main torch)
  target_compile_options(test_torch PRIVATE -O0)
endif()

# For ThreadSanitizer. These few need so little of the library that the headers alone are quicker to build.
add_executable(test_threads EXCLUDE_FROM_ALL core/value_test.cpp compare/verdict_test.cpp store/call_queue_test.cpp)
target_link_libraries(test_threads PRIVATE onnxprobe::onnxprobe test_main)
set_target_properties(test_threads PROPERTIES UNITY_BUILD ON EXPORT_COMPILE_COMMANDS OFF)

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME manual COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/scripts/reference.py --check
                               --tool $<TARGET_FILE:onnxprobe_tool>)
else()
  message(WARNING "Python 3.10 or later was not found: the manual is not checked against the sources")
endif()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/CMakeLists.txt)
  add_subdirectory(fuzz)
endif()

# The kernels' tests need Eigen alone, and run once for each instruction set that this processor has.
function(onnxprobe_add_kernel_tests name)
  add_executable(test_kernels_${name} kernels/properties_test.cpp)
  target_link_libraries(test_kernels_${name} PRIVATE onnxprobe::compare test_main)
  target_compile_options(test_kernels_${name} PRIVATE ${ARGN})
  add_test(NAME kernels_${name} COMMAND test_kernels_${name})
  set_tests_properties(kernels_${name} PROPERTIES LABELS ${name})
endfunction()

onnxprobe_add_kernel_tests(native)
onnxprobe_add_kernel_tests(scalar -DEIGEN_DONT_VECTORIZE -DONNXPROBE_DETAIL_STANDARD_ONLY)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  onnxprobe_add_kernel_tests(sse2 -march=x86-64)
  # clang-tidy's build has no -march, so it would read the same code twice.
  set_target_properties(test_kernels_sse2 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  include(CheckCXXSourceRuns)
  check_cxx_source_runs([[int main() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? 0 : 1; }]]
                        ONNXPROBE_HAS_AVX2)
  if(ONNXPROBE_HAS_AVX2)
    onnxprobe_add_kernel_tests(avx2 -march=x86-64-v3)

    # One program whose files are built for different processors.
    foreach(level x86-64 x86-64-v3)
      string(MAKE_C_IDENTIFIER ${level} name)
      add_library(mixed_${name} OBJECT kernels/mixed_part.cpp)
      target_link_libraries(mixed_${name} PRIVATE onnxprobe::compare onnxprobe_warnings)
      target_compile_options(mixed_${name} PRIVATE -march=${level})
      target_compile_definitions(mixed_${name} PRIVATE PART=judge_on_${name})
    endforeach()
    set_target_properties(mixed_x86_64_v3 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    add_executable(test_mixed kernels/mixed_test.cpp)
    target_link_libraries(test_mixed PRIVATE mixed_x86_64 mixed_x86_64_v3 test_main)
    add_test(NAME kernels_mixed COMMAND test_mixed)
  endif()
  include(kernels/compiled.cmake)
endif()

add_executable(test_no_exceptions kernels/no_exceptions.cpp)
target_link_libraries(test_no_exceptions PRIVATE onnxprobe::compare onnxprobe_warnings)
target_compile_options(test_no_exceptions PRIVATE -O0 -fno-exceptions)
add_test(NAME no_exceptions COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/no_exceptions.sh $<TARGET_FILE:test_no_exceptions>)

# One program of a file with -ffast-math and a file without. The linker keeps the first copy of each inline function, so
# both orders are tested. Only the optimiser acts on the flag, and only unoptimised code calls all of those copies.
foreach(build strict fast_math)
  add_library(${build}_part OBJECT kernels/fast_math_part.cpp)
  target_link_libraries(${build}_part PRIVATE onnxprobe::compare onnxprobe_warnings)
  target_compile_definitions(${build}_part PRIVATE PART=${build}_build)
endforeach()
target_compile_options(strict_part PRIVATE -O0)
set_target_properties(strict_part PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
# A sanitizer's checks would keep the optimiser from doing the harm that is tested for.
target_compile_options(fast_math_part PRIVATE -O1 -ffast-math -fno-sanitize=all)
add_library(fast_math_cases OBJECT kernels/fast_math_test.cpp)
target_link_libraries(fast_math_cases PRIVATE onnxprobe::compare test_main)
target_compile_options(fast_math_cases PRIVATE -O0)

function(onnxprobe_add_fast_math_test first second)
  add_executable(test_${first}_first $<TARGET_OBJECTS:${first}_part> $<TARGET_OBJECTS:${second}_part>)
  target_link_libraries(test_${first}_first PRIVATE fast_math_cases onnxprobe::compare test_main)
  target_link_options(test_${first}_first PRIVATE -ffast-math)
  add_dependencies(test_suites test_${first}_first)
  add_test(NAME kernels_${first}_first COMMAND test_${first}_first)
  set_tests_properties(kernels_${first}_first PROPERTIES LABELS suite TIMEOUT 60)
endfunction()

onnxprobe_add_fast_math_test(strict fast_math)
onnxprobe_add_fast_math_test(fast_math strict)

find_package(GTest CONFIG REQUIRED)
add_executable(test_gtest gtest/adapter_test.cpp)
target_link_libraries(test_gtest PRIVATE onnxprobe::compare onnxprobe_warnings GTest::gtest_main)
target_compile_options(test_gtest PRIVATE -O0)
add_test(NAME gtest COMMAND test_gtest)
if(TARGET onnxprobe::onnxruntime)
  onnxprobe_add_program(test_gtest_taps QUICK gtest/taps_test.cpp)
  target_link_libraries(test_gtest_taps PRIVATE GTest::gtest_main)
  add_test(NAME gtest_taps COMMAND test_gtest_taps WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
