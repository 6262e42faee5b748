file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)

# CLI11 is slow to compile, so one file uses it, unoptimised.
add_library(onnxprobe_arguments STATIC main.cpp failure.cpp platform/$<IF:$<PLATFORM_ID:Windows>,windows,posix>.cpp)
target_link_libraries(onnxprobe_arguments PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json onnxprobe::compare onnxprobe_warnings)
target_compile_options(onnxprobe_arguments PRIVATE -O0)

onnxprobe_add_program(onnxprobe_tool input_flags.cpp linked_engine.cpp outputs.cpp progress.cpp runtime_flags.cpp
                      strays.cpp ${commands})
# Its slow copies of the standard library's templates must not take the place of others: it is linked last, and the
# engine's shared libraries do not see them.
target_link_libraries(onnxprobe_tool PRIVATE onnxprobe_arguments)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(onnxprobe_tool PRIVATE LINKER:--exclude-libs,$<TARGET_FILE_NAME:onnxprobe_arguments>)
endif()
# As one file, the commands parse the library's headers once.
set_target_properties(onnxprobe_tool PROPERTIES OUTPUT_NAME onnxprobe RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                                UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python ${PROJECT_SOURCE_DIR}/python/*.py)
foreach(script IN LISTS scripts)
  configure_file(${PROJECT_SOURCE_DIR}/python/${script} ${PROJECT_BINARY_DIR}/share/onnxprobe/${script} COPYONLY)
endforeach()
