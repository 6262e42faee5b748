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
