# Is only configured. It links libtorch beside the target WANTED, and finds libtorch FIRST or in a later folder.
cmake_minimum_required(VERSION 3.22)
project(consumer C CXX)

if(FIRST)
  list(APPEND CMAKE_PREFIX_PATH ${TORCH_PREFIX})
  find_package(Torch CONFIG REQUIRED)
endif()
add_subdirectory(${ONNXPROBE_SOURCE} onnxprobe)
add_subdirectory(app)
