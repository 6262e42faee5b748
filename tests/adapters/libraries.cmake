# Debian ships OpenCV's CMake package only with all its modules, which take a gigabyte. So the two that the tests need
# are found as files, under the names that the package would give them.
find_path(ONNXPROBE_OPENCV_INCLUDE_DIR opencv2/dnn.hpp PATH_SUFFIXES opencv4 REQUIRED)
foreach(module core dnn)
  find_library(ONNXPROBE_OPENCV_${module} opencv_${module} REQUIRED)
  add_library(opencv_${module} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(opencv_${module} PROPERTIES IMPORTED_LOCATION "${ONNXPROBE_OPENCV_${module}}")
  target_include_directories(opencv_${module} INTERFACE "${ONNXPROBE_OPENCV_INCLUDE_DIR}")
endforeach()
target_link_libraries(opencv_dnn INTERFACE opencv_core)

# PyTorch's own CMake package would bring its protobuf into every target, so libtorch is found as files too.
add_library(torch INTERFACE IMPORTED GLOBAL)
target_include_directories(torch INTERFACE "${ONNXPROBE_TORCH_PREFIX}/include")
target_link_directories(torch INTERFACE "${ONNXPROBE_TORCH_PREFIX}/lib")
target_link_libraries(torch INTERFACE torch_cpu c10)
