# The tool and the tests for Windows, cross-built by scripts/test-portability.sh. It uses onnxprobe as an application does.
#   PROTOBUF_SOURCE  protobuf's source, of the version of this machine's protoc
#   LIBZIP_SOURCE    libzip's source
#   ONNX_SOURCE      a folder that holds onnx/, with its .proto files and its parser
#   LENT_HEADERS     a folder with the header-only libraries
cmake_minimum_required(VERSION 3.22)
project(onnxprobe_windows C CXX)

set(root ${PROJECT_SOURCE_DIR}/../..)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
# An object file may otherwise have only 32,767 sections, and each inline function takes several.
add_compile_options(-Wa,-mbig-obj)

# GNU ld takes six minutes over the many sections of an unoptimised build, and lld a second. Debian's MinGW cannot call
# lld, so Clang does, with MinGW's own libraries.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET libgcc PARENT_PATH libraries)
set(CMAKE_CXX_LINK_EXECUTABLE "clang++-19 --target=x86_64-w64-mingw32 -fuse-ld=lld -static -pthread -L${libraries} \
<LINK_FLAGS> <OBJECTS> -o <TARGET> <LINK_LIBRARIES>")
# GNU ar is as slow as GNU ld.
set(CMAKE_CXX_ARCHIVE_CREATE "llvm-ar-19 qcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_FINISH "")

foreach(library Eigen3::Eigen nlohmann_json::nlohmann_json CLI11::CLI11)
  add_library(${library} INTERFACE IMPORTED)
  target_include_directories(${library} INTERFACE ${LENT_HEADERS})
endforeach()
set(CMAKE_DISABLE_FIND_PACKAGE_onnxruntime ON)

foreach(option BUILD_SHARED_LIBS BUILD_TOOLS BUILD_REGRESS BUILD_EXAMPLES BUILD_DOC LIBZIP_DO_INSTALL ENABLE_BZIP2 ENABLE_LZMA
               ENABLE_ZSTD ENABLE_COMMONCRYPTO ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_WINDOWS_CRYPTO)
  set(${option} OFF CACHE BOOL "")
endforeach()
find_library(ZLIB_LIBRARY libz.a REQUIRED)
set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)
add_subdirectory(${LIBZIP_SOURCE} libzip EXCLUDE_FROM_ALL)

set(protobuf_BUILD_TESTS OFF CACHE BOOL "")
set(protobuf_BUILD_PROTOC_BINARIES OFF CACHE BOOL "")
set(protobuf_WITH_ZLIB OFF CACHE BOOL "")
set(protobuf_INSTALL OFF CACHE BOOL "")
add_subdirectory(${PROTOBUF_SOURCE} protobuf EXCLUDE_FROM_ALL)

add_custom_command(OUTPUT onnx/onnx-ml.pb.cc onnx/onnx-ml.pb.h
                   COMMAND protoc --proto_path=${ONNX_SOURCE} --cpp_out=. onnx/onnx-ml.proto)
add_library(onnx_proto STATIC onnx/onnx-ml.pb.cc ${ONNX_SOURCE}/onnx/defs/parser.cc ${ONNX_SOURCE}/onnx/common/status.cc)
target_compile_definitions(onnx_proto PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_include_directories(onnx_proto SYSTEM PUBLIC ${ONNX_SOURCE} ${PROJECT_BINARY_DIR} ${PROTOBUF_SOURCE}/src)
# onnx's messages need only the lite runtime, which is far quicker to build.
target_link_libraries(onnx_proto PUBLIC libprotobuf-lite)

# The files from here on are too large for GNU as.
add_compile_options("SHELL:-wrapper \"${PROJECT_SOURCE_DIR}/assemble-with-clang.sh\"")

set(ONNXPROBE_BUILD_TOOL ON)
# The tool is one file, so they would save nothing.
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
add_subdirectory(${root} onnxprobe)
# This leaves out protobuf's full runtime.
set_target_properties(onnxprobe::onnxprobe PROPERTIES INTERFACE_LINK_LIBRARIES "onnxprobe::compare;onnx_proto")
# As one file, the library's parts compile their common code once.
set_target_properties(onnxprobe_library PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
target_compile_options(onnxprobe_warnings INTERFACE ${warnings})

# The files that are left out need a POSIX system, and have their twins in this folder.
foreach(suite core compare shapes store graph)
  file(GLOB sources CONFIGURE_DEPENDS ${root}/tests/${suite}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(tool|posix)_test.cpp$")
  list(APPEND suites ${sources})
endforeach()
add_executable(suites ${suites} windows_test.cpp)
set_target_properties(suites PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_executable(kernels ${root}/tests/kernels/properties_test.cpp)
# Optimised code is small enough for GNU as, and has prefixes that Clang does not read.
set_target_properties(kernels PROPERTIES COMPILE_OPTIONS "-O2;-Wa,-mbig-obj")
add_library(after_windows_h OBJECT after_windows_h.cpp)
add_library(test_main OBJECT ${root}/tests/support/main.cpp)
add_executable(tool_test tool_test.cpp)
add_executable(worker worker.cpp)
foreach(target suites kernels after_windows_h test_main tool_test worker)
  target_include_directories(${target} PRIVATE ${root}/tests)
  target_compile_options(${target} PRIVATE ${warnings})
  target_link_libraries(${target} PRIVATE onnxprobe::compare)
endforeach()
target_link_libraries(suites PRIVATE test_main onnxprobe::formats)
target_link_libraries(kernels PRIVATE test_main)
target_link_libraries(after_windows_h PRIVATE onnxprobe::formats)
target_link_libraries(tool_test PRIVATE test_main onnxprobe::compiled)
target_link_libraries(worker PRIVATE onnxprobe::compiled)

add_executable(child child.cpp)
target_link_options(child PRIVATE -municode)
