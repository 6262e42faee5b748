cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

find_package(onnxprobe 1.0 CONFIG REQUIRED COMPONENTS formats)

add_executable(app ../app.cpp ../compare_only.cpp)
target_link_libraries(app PRIVATE onnxprobe::formats)
