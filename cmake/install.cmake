# The headers, a relocatable CMake package, pkg-config files, the compiled library, the tool, and an archive of them all.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/onnxprobe)

install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY python/ DESTINATION ${package_dir} FILES_MATCHING PATTERN "*.py" PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE DESTINATION ${package_dir})

set(pkgconfig_names onnxprobe onnxprobe-compare)
set(any_architecture ARCH_INDEPENDENT)
set(has_library 0)
# 0 tells the adapter that the library holds no engine which it could use.
set(ort_api_version 0)
if(ONNXPROBE_INSTALL_COMPILED)
  install(TARGETS onnxprobe_library)
  list(APPEND pkgconfig_names onnxprobe-compiled)
  set(any_architecture "")
  set(has_library 1)
  set(library_name ${CMAKE_STATIC_LIBRARY_PREFIX}onnxprobe${CMAKE_STATIC_LIBRARY_SUFFIX})
  _onnxprobe_onnx_digest(onnx_digest)
  if(TARGET onnxprobe::onnxruntime AND ONNXPROBE_ONNXRUNTIME_INCLUDE_DIR)
    file(STRINGS ${ONNXPROBE_ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h line REGEX "^#define ORT_API_VERSION ")
    string(REGEX MATCH "[0-9]+" ort_api_version "${line}")
  endif()
endif()

configure_package_config_file(cmake/onnxprobe-config.cmake.in onnxprobe-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(onnxprobe-config-version.cmake COMPATIBILITY SameMajorVersion ${any_architecture})
install(FILES cmake/onnxprobe-targets.cmake cmake/onnxprobe-links.cmake cmake/onnxprobe-missing.cmake
              ${PROJECT_BINARY_DIR}/onnxprobe-config.cmake ${PROJECT_BINARY_DIR}/onnxprobe-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH lib_from_pkgconfig ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(name IN LISTS pkgconfig_names)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
endforeach()

if(TARGET onnxprobe_tool)
  # Libraries outside the system's folders, such as conda's ONNX Runtime, are found beside the tool or where they were.
  set_target_properties(onnxprobe_tool PROPERTIES INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS onnxprobe_tool)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME onnxprobe-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
