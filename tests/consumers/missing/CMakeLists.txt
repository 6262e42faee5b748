# Is only configured. A target in a folder of its own links the target WANTED, through another.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(ONNXPROBE_SOURCE)
  add_subdirectory(${ONNXPROBE_SOURCE} onnxprobe)
else()
  find_package(onnxprobe CONFIG REQUIRED COMPONENTS ${COMPONENTS})
endif()

add_library(between INTERFACE)
target_link_libraries(between INTERFACE onnxprobe::${WANTED})
add_subdirectory(app)
