cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(ONNXPROBE_SOURCE)
  include(FetchContent)
  FetchContent_Declare(onnxprobe SOURCE_DIR ${ONNXPROBE_SOURCE})
  FetchContent_MakeAvailable(onnxprobe)
else()
  find_package(onnxprobe 1.0 CONFIG REQUIRED COMPONENTS compiled)
endif()

add_executable(app main.cpp ../compare_only.cpp)
target_link_libraries(app PRIVATE onnxprobe::compiled)
target_compile_options(app PRIVATE ${APP_FLAGS})

# The library must also fit into a shared one.
add_library(shared SHARED ../app.cpp ../compare_only.cpp)
target_link_libraries(shared PRIVATE onnxprobe::compiled)
