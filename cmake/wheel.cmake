# What the portable wheel links into the tool. scripts/wheel.sh has CMake read this right after project(), and
# onnxprobe then uses these targets in place of the system's libraries.
#   WHEEL_COMPILER  a conda environment with GCC, an old glibc, zlib and the libraries that are only headers
#   WHEEL_SOURCES   the folder that holds protobuf-source, libzip-source and onnx-source
#   WHEEL_LICENSES  a folder with a folder of licences for each library

list(PREPEND CMAKE_PREFIX_PATH ${WHEEL_COMPILER})
# The libraries' messages name their source files, and must not name the builder's folders.
add_compile_options(-ffunction-sections -fdata-sections -ffile-prefix-map=${WHEEL_SOURCES}/=
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
# conda's GCC would give the tool a search path into its environment. Its built-in specs do not.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=builtin.specs OUTPUT_VARIABLE specs OUTPUT_STRIP_TRAILING_WHITESPACE)
add_link_options(-specs=${specs} -static-libstdc++ -static-libgcc LINKER:--gc-sections)
set(CMAKE_SKIP_INSTALL_RPATH ON)
# scripts/test-wheel.sh reads here which libraries went into the tool.
add_link_options(LINKER:-Map=${PROJECT_BINARY_DIR}/onnxprobe.map)

# An .npz file is stored or deflated, and never encrypted.
foreach(option BUILD_SHARED_LIBS BUILD_TOOLS BUILD_REGRESS BUILD_EXAMPLES BUILD_DOC LIBZIP_DO_INSTALL ENABLE_BZIP2 ENABLE_LZMA
               ENABLE_ZSTD ENABLE_COMMONCRYPTO ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_WINDOWS_CRYPTO
               protobuf_BUILD_TESTS protobuf_BUILD_PROTOC_BINARIES protobuf_WITH_ZLIB protobuf_INSTALL)
  set(${option} OFF CACHE BOOL "")
endforeach()
set(ZLIB_LIBRARY ${WHEEL_COMPILER}/lib/libz.a CACHE FILEPATH "")
add_subdirectory(${WHEEL_SOURCES}/libzip-source libzip EXCLUDE_FROM_ALL)
add_subdirectory(${WHEEL_SOURCES}/protobuf-source protobuf EXCLUDE_FROM_ALL)
target_compile_definitions(libprotobuf PRIVATE NDEBUG)

# Of onnx, the tool needs the messages and the parser. The messages are for protobuf's full runtime, as Debian's are.
set(onnx_source ${WHEEL_SOURCES}/onnx-source)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(READ ${onnx_source}/onnx/onnx-ml.proto messages)
string(REPLACE "option optimize_for = LITE_RUNTIME;" "" messages "${messages}")
file(GENERATE OUTPUT ${generated}/onnx/onnx-ml.proto CONTENT "${messages}")
add_custom_command(OUTPUT ${generated}/onnx/onnx-ml.pb.cc ${generated}/onnx/onnx-ml.pb.h
                   COMMAND protoc --cpp_out=. onnx/onnx-ml.proto
                   WORKING_DIRECTORY ${generated} DEPENDS ${generated}/onnx/onnx-ml.proto)
add_library(onnx_proto STATIC ${generated}/onnx/onnx-ml.pb.cc ${onnx_source}/onnx/defs/parser.cc
                              ${onnx_source}/onnx/common/status.cc)
target_compile_features(onnx_proto PRIVATE cxx_std_17)
target_compile_definitions(onnx_proto PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_include_directories(onnx_proto SYSTEM PUBLIC ${onnx_source} ${generated})
target_link_libraries(onnx_proto PUBLIC libprotobuf)

install(DIRECTORY ${WHEEL_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
