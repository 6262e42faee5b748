if(NOT FIRST)
  list(APPEND CMAKE_PREFIX_PATH ${TORCH_PREFIX})
  find_package(Torch CONFIG REQUIRED)
endif()

add_executable(app ../../app.cpp ../../compare_only.cpp)
target_link_libraries(app PRIVATE ${TORCH_LIBRARIES} onnxprobe::${WANTED})
