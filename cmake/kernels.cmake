# onnxprobe_add_kernels(TARGET) adds the comparison's kernels to the compiled library.
#
# No source gets a flag for an instruction set. kernels_avx2.cpp asks for its own, and is empty where it would not help.
function(onnxprobe_add_kernels target)
  set(sources ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels.cpp ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels_avx2.cpp)
  target_sources(${target} PRIVATE ${sources})
  # Verdicts rest on IEEE arithmetic, whatever flags the enclosing project has.
  if(MSVC)
    set(ieee /fp:precise)
  elseif(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    set(ieee -fno-fast-math)
  endif()
  set_source_files_properties(
    ${sources} TARGET_DIRECTORY ${target}
    PROPERTIES COMPILE_OPTIONS "${ieee}" SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
