# An overlay port: it builds the checkout that holds it.
get_filename_component(SOURCE_PATH "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)

# The library is headers only. Features add dependencies, and the package defines a target for those that it finds.
set(VCPKG_BUILD_TYPE release)
vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}" OPTIONS -DONNXPROBE_BUILD_TOOL=OFF)
vcpkg_cmake_install()

# The link line of onnxprobe.pc is that of a shared onnx, and vcpkg's is static.
file(REMOVE "${CURRENT_PACKAGES_DIR}/share/pkgconfig/onnxprobe.pc" "${CURRENT_PACKAGES_DIR}/share/${PORT}/LICENSE")
file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")
