# Each small program runs as a test, from the project's root. Those in with_runtime/ need ONNX Runtime.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(TARGET onnxprobe::onnxruntime)
  file(GLOB runtime_sources CONFIGURE_DEPENDS with_runtime/*.cpp)
endif()

foreach(source IN LISTS sources runtime_sources)
  cmake_path(GET source STEM name)
  onnxprobe_add_program(example_${name} QUICK ${source})
  add_test(NAME example_${name} COMMAND example_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# It needs a model's weights, so tests/python/test_taps.py runs it.
if(TARGET onnxprobe::onnxruntime)
  find_package(doctest CONFIG REQUIRED)
  onnxprobe_add_program(example_minilm_block QUICK port/minilm_block.cpp)
  target_link_libraries(example_minilm_block PRIVATE doctest::doctest)
endif()

# `./dev demo` is a newcomer's first command. One unoptimised file with the headers alone is the quickest way to a result.
add_executable(quick_demo EXCLUDE_FROM_ALL demo.cpp)
target_link_libraries(quick_demo PRIVATE onnxprobe::formats $<TARGET_NAME_IF_EXISTS:onnxprobe::onnxruntime> onnxprobe_warnings)
target_compile_definitions(quick_demo PRIVATE $<$<TARGET_EXISTS:onnxprobe::onnxruntime>:ONNXPROBE_WITH_ONNXRUNTIME>)
target_compile_options(quick_demo PRIVATE -O0)
set_target_properties(quick_demo PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
