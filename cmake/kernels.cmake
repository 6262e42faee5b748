# onnxprobe_add_kernels(TARGET) adds the comparison's kernels to the compiled library.
function(onnxprobe_add_kernels target)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels.cpp)
endfunction()
