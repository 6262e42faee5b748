cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

add_subdirectory(${ONNXPROBE_SOURCE} onnxprobe)

add_executable(app main.cpp)
target_link_libraries(app PRIVATE onnxprobe::onnxruntime)
