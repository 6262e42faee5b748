# Needs clang's libFuzzer, so only scripts/fuzz.sh turns it on.
option(ONNXPROBE_FUZZ "Build the fuzzer" OFF)
mark_as_advanced(ONNXPROBE_FUZZ)

if(ONNXPROBE_FUZZ)
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  add_executable(fuzz_parsers parsers.cpp)
  target_link_libraries(fuzz_parsers PRIVATE onnxprobe::formats onnxprobe_warnings)
  target_compile_options(fuzz_parsers PRIVATE -O1 -g1 ${sanitizers})
  target_link_options(fuzz_parsers PRIVATE ${sanitizers})
endif()
