find_package(benchmark CONFIG REQUIRED)

# Built on request only. Those in with_runtime/ need ONNX Runtime.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(TARGET onnxprobe::onnxruntime)
  file(GLOB runtime_sources CONFIGURE_DEPENDS with_runtime/*.cpp)
endif()

add_custom_target(benchmarks)
foreach(source IN LISTS sources runtime_sources)
  cmake_path(GET source STEM name)
  onnxprobe_add_program(bench_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench_${name} PRIVATE benchmark::benchmark)
  target_include_directories(bench_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  add_dependencies(benchmarks bench_${name})
endforeach()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # The comparison again, as the headers run it in a build without -march.
  add_executable(bench_compare_plain EXCLUDE_FROM_ALL compare.cpp)
  target_link_libraries(bench_compare_plain PRIVATE onnxprobe::compare onnxprobe_warnings benchmark::benchmark)
  target_compile_options(bench_compare_plain PRIVATE -march=x86-64 -mtune=generic)

  # And as the compiled library runs it in such a build. The caller keeps its flags, so the baseline is the native one.
  add_executable(bench_compare_compiled EXCLUDE_FROM_ALL compare.cpp)
  target_link_libraries(bench_compare_compiled PRIVATE plain_kernels benchmark::benchmark)
  set_target_properties(bench_compare_plain bench_compare_compiled PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(benchmarks bench_compare_plain bench_compare_compiled)
endif()
