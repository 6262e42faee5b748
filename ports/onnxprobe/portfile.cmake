# In a registry, name the Git repository and the full hash of the release's commit. While both are empty, this is an
# overlay port that builds the checkout that holds it.
set(repository "")
set(commit "")

if(repository OR commit)
  vcpkg_from_git(OUT_SOURCE_PATH SOURCE_PATH URL "${repository}" REF "${commit}")
elseif(EXISTS "${CMAKE_CURRENT_LIST_DIR}/../../include/onnxprobe/onnxprobe.hpp")
  get_filename_component(SOURCE_PATH "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
else()
  message(FATAL_ERROR "Outside a checkout of onnxprobe, set repository and commit in ${CMAKE_CURRENT_LIST_FILE}")
endif()

# Without the features "compiled" and "tool", only headers are installed. The others add dependencies, and the package
# defines a target for those that it finds. The one library serves debug builds too.
set(VCPKG_BUILD_TYPE release)
if("compiled" IN_LIST FEATURES)
  vcpkg_check_linkage(ONLY_STATIC_LIBRARY)
  set(VCPKG_POLICY_MISMATCHED_NUMBER_OF_BINARIES enabled)
endif()
vcpkg_check_features(
  OUT_FEATURE_OPTIONS options
  FEATURES compiled ONNXPROBE_INSTALL_COMPILED tool ONNXPROBE_BUILD_TOOL
  INVERTED_FEATURES onnxruntime CMAKE_DISABLE_FIND_PACKAGE_onnxruntime)
vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}" OPTIONS ${options})
vcpkg_cmake_install()

set(share "${CURRENT_PACKAGES_DIR}/share")
# The link lines of these pkg-config files are those of a shared onnx, and vcpkg's is static.
file(REMOVE "${share}/pkgconfig/onnxprobe.pc" "${share}/pkgconfig/onnxprobe-compiled.pc" "${share}/${PORT}/LICENSE")

if("tool" IN_LIST FEATURES)
  # The tool looks for its Python package beside itself.
  vcpkg_copy_tools(TOOL_NAMES onnxprobe AUTO_CLEAN)
  file(COPY "${share}/${PORT}" DESTINATION "${CURRENT_PACKAGES_DIR}/tools/${PORT}/share" PATTERN "*.cmake" EXCLUDE)
endif()

file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/usage" DESTINATION "${share}/${PORT}")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")
