# The compiled library's kernels as they are shipped: built for any x86-64, with a second set for AVX2.

include(${PROJECT_SOURCE_DIR}/cmake/kernels.cmake)
set(any_processor -march=x86-64 -mtune=generic)

add_library(as_compiled INTERFACE)
target_link_libraries(as_compiled INTERFACE onnxprobe::compare onnxprobe_warnings)
# The second definition spares these programs the rest of the library.
target_compile_definitions(as_compiled INTERFACE ONNXPROBE_DETAIL_PREBUILT ONNXPROBE_DETAIL_IN_LIBRARY)

add_library(plain_kernels STATIC)
onnxprobe_add_kernels(plain_kernels)
target_link_libraries(plain_kernels PUBLIC as_compiled)
target_compile_options(plain_kernels PRIVATE ${any_processor})
target_compile_definitions(plain_kernels PRIVATE ONNXPROBE_DETAIL_ADD_AVX2_UNOPTIMISED)

# The caller keeps this build's -march, which must not matter.
add_executable(test_kernels_compiled kernels/properties_test.cpp)
target_link_libraries(test_kernels_compiled PRIVATE plain_kernels test_main)
target_compile_options(test_kernels_compiled PRIVATE -O1)
add_test(NAME kernels_compiled COMMAND test_kernels_compiled)

# Unoptimised code has a copy of every inline function that it calls, and so offers the linker the most wrong choices.
add_library(unoptimised_avx2 OBJECT ${PROJECT_SOURCE_DIR}/cmake/kernels_avx2.cpp)
target_link_libraries(unoptimised_avx2 PRIVATE as_compiled)
target_compile_options(unoptimised_avx2 PRIVATE ${any_processor} -O0)
target_compile_definitions(unoptimised_avx2 PRIVATE ONNXPROBE_DETAIL_ADD_AVX2_UNOPTIMISED)
add_test(NAME kernels_confined COMMAND ${CMAKE_CURRENT_LIST_DIR}/confined.sh ${CMAKE_OBJDUMP} $<TARGET_FILE:plain_kernels>
                                       $<TARGET_OBJECTS:unoptimised_avx2>)

# The object comes before the library, so the linker keeps its copies.
add_executable(test_any_processor $<TARGET_OBJECTS:unoptimised_avx2> kernels/any_processor.cpp)
target_link_libraries(test_any_processor PRIVATE plain_kernels)
target_compile_options(test_any_processor PRIVATE ${any_processor} -O0)
target_include_directories(test_any_processor PRIVATE ${PROJECT_SOURCE_DIR}/cmake)
if(ONNXPROBE_HAS_AVX2)
  add_test(NAME kernels_chosen COMMAND test_any_processor avx2)
endif()

find_program(ONNXPROBE_QEMU qemu-x86_64)
if(NOT ONNXPROBE_QEMU)
  message(STATUS "qemu-x86_64 was not found: the kernels are not run on old processors")
elseif(NOT CMAKE_CXX_FLAGS_DEVELOP MATCHES "-fsanitize")
  # Without AVX; with AVX alone; with F16C too; with AVX2 but no FMA; with AVX2 that the system has not switched on.
  foreach(processor core2duo SandyBridge IvyBridge Haswell,-fma Haswell,-xsave)
    add_test(NAME kernels_on_${processor} COMMAND ${ONNXPROBE_QEMU} -cpu ${processor} $<TARGET_FILE:test_any_processor> plain)
  endforeach()
endif()

# clang-tidy reads these sources in other targets.
set_target_properties(plain_kernels test_kernels_compiled PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
