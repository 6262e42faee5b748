cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

foreach(package Protobuf ONNX nlohmann_json onnxruntime)
  set(CMAKE_DISABLE_FIND_PACKAGE_${package} ON)
endforeach()

include(FetchContent)
FetchContent_Declare(onnxprobe GIT_REPOSITORY ${ONNXPROBE_URL} GIT_TAG ${ONNXPROBE_COMMIT})
FetchContent_MakeAvailable(onnxprobe)
if(TARGET onnxprobe::onnxprobe)
  message(FATAL_ERROR "onnxprobe::onnxprobe exists without onnx")
endif()

add_executable(app main.cpp ../compare_only.cpp)
target_link_libraries(app PRIVATE onnxprobe::compare)
