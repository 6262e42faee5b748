# Once the user's project is configured, looks at each of its targets that links one of onnxprobe's. It names a missing
# dependency, and a second protobuf, where CMake would name neither and the compiler would print hundreds of errors.

# Sets `result` to the major and minor version, such as "3.21", of the number that `pattern` finds in a header.
function(_onnxprobe_protobuf_version result header pattern)
  file(STRINGS "${header}" line REGEX "${pattern} [0-9]+" LIMIT_COUNT 1)
  set(${result} "" PARENT_SCOPE)
  if(line MATCHES " ([0-9]+)$")
    math(EXPR major "${CMAKE_MATCH_1} / 1000000")
    math(EXPR minor "${CMAKE_MATCH_1} / 1000 % 1000")
    set(${result} ${major}.${minor} PARENT_SCOPE)
  endif()
endfunction()

# Sets `result` to those of the remaining folders that hold protobuf's headers. The compiler's own come last in its
# search, so they hide nothing and are left out.
function(_onnxprobe_protobuf_folders result)
  get_property(implicit GLOBAL PROPERTY onnxprobe_implicit_folders)
  set(folders "")
  foreach(folder IN LISTS ARGN)
    string(REGEX REPLACE "^\\$<BUILD_INTERFACE:(.*)>$" "\\1" folder "${folder}")
    if(EXISTS "${folder}/google/protobuf/stubs/common.h" AND NOT folder IN_LIST implicit)
      list(APPEND folders "${folder}")
    endif()
  endforeach()
  set(${result} "${folders}" PARENT_SCOPE)
endfunction()

# Notes where the targets of onnx and protobuf have their headers, since other directories may not see those targets.
function(_onnxprobe_note_headers onnx protobuf)
  set_property(GLOBAL PROPERTY onnxprobe_implicit_folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  get_target_property(onnx_folders ${onnx} INTERFACE_INCLUDE_DIRECTORIES)
  get_target_property(protobuf_folders ${protobuf} INTERFACE_INCLUDE_DIRECTORIES)
  _onnxprobe_protobuf_folders(folders ${onnx_folders} ${protobuf_folders})
  set_property(GLOBAL PROPERTY onnxprobe_protobuf_folders ${folders})
  # An onnx that the project builds itself has no generated header yet.
  get_target_property(imported ${onnx} IMPORTED)
  if(imported)
    set(header NOTFOUND)
    find_file(header onnx/onnx-ml.pb.h PATHS ${onnx_folders} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    if(header)
      set_property(GLOBAL PROPERTY onnxprobe_onnx_header "${header}")
    endif()
  endif()
endfunction()

# Sets `result` to what a target uses, directly or not, in the compiler's order: onnxprobe's targets, and folders with
# protobuf's headers. With the prefix INTERFACE_, to what it passes on.
function(_onnxprobe_uses result target prefix directory)
  get_property(is_known GLOBAL PROPERTY onnxprobe_${prefix}uses_${target} SET)
  if(NOT is_known)
    # Targets may link each other in a cycle.
    set_property(GLOBAL PROPERTY onnxprobe_${prefix}uses_${target} "")
    get_target_property(folders ${target} ${prefix}INCLUDE_DIRECTORIES)
    _onnxprobe_protobuf_folders(uses ${folders})
    get_target_property(links ${target} ${prefix}LINK_LIBRARIES)
    # Whether a generator expression links anything is not known yet.
    string(GENEX_STRIP "${links}" links)
    foreach(link IN LISTS links)
      set(more "")
      if(link STREQUAL "onnxprobe::compare")
        set(more ${link})
      elseif(link MATCHES "^onnxprobe::[a-z_]+$")
        get_property(more GLOBAL PROPERTY onnxprobe_protobuf_folders)
        list(APPEND more ${link})
      elseif(TARGET "${link}")
        _onnxprobe_uses(more ${link} INTERFACE_ "${directory}")
      elseif(link STREQUAL "torch")
        # An imported target is seen only in the directory that found it.
        get_directory_property(torch_prefix DIRECTORY "${directory}" DEFINITION TORCH_INSTALL_PREFIX)
        _onnxprobe_protobuf_folders(more "${torch_prefix}/include")
      endif()
      list(APPEND uses ${more})
    endforeach()
    list(REMOVE_DUPLICATES uses)
    set_property(GLOBAL PROPERTY onnxprobe_${prefix}uses_${target} "${uses}")
  endif()
  get_property(uses GLOBAL PROPERTY onnxprobe_${prefix}uses_${target})
  set(${result} "${uses}" PARENT_SCOPE)
endfunction()

# `level` is that of the message, if `folder` holds another protobuf than onnx was generated for.
function(_onnxprobe_check_protobuf target folder level)
  get_property(onnx_header GLOBAL PROPERTY onnxprobe_onnx_header)
  if(NOT onnx_header)
    return()
  endif()
  _onnxprobe_protobuf_version(wanted "${onnx_header}" "^#if PROTOBUF_VERSION (<|!=)")
  _onnxprobe_protobuf_version(found "${folder}/google/protobuf/stubs/common.h" "^#define GOOGLE_PROTOBUF_VERSION")
  if(wanted AND found AND NOT wanted STREQUAL found)
    message(
      ${level}
      "The target ${target} gets a second protobuf, with which onnx's headers do not compile:\n"
      "  protobuf ${found} is in ${folder}\n"
      "  protobuf ${wanted} is needed by ${onnx_header}\n"
      "libtorch brings one, and so does a conda environment. Use an onnx that was built with protobuf ${found}. Or link "
      "onnxprobe::compare beside libtorch, which needs no protobuf, and use the rest of onnxprobe in another project.")
  endif()
endfunction()

function(_onnxprobe_check_target target directory)
  _onnxprobe_uses(uses ${target} "" "${directory}")
  set(ours "${uses}")
  list(FILTER ours INCLUDE REGEX "^onnxprobe::")
  list(FILTER uses EXCLUDE REGEX "^onnxprobe::")
  foreach(link IN LISTS ours)
    if(NOT TARGET ${link})
      string(REPLACE "onnxprobe::" "" name ${link})
      _onnxprobe_why_undefined(why ${name})
      message(FATAL_ERROR "The target ${target} links ${link}. ${why}")
    endif()
  endforeach()
  list(REMOVE_ITEM ours onnxprobe::compare)
  if(ours AND uses)
    list(GET uses 0 first_folder)
    # With the headers alone, a target still builds if its files include none that needs onnx.
    set(level WARNING)
    if("onnxprobe::compiled" IN_LIST ours)
      set(level FATAL_ERROR)
    endif()
    _onnxprobe_check_protobuf(${target} "${first_folder}" ${level})
  endif()
endfunction()

function(_onnxprobe_check_directory directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  # The library is built only for a target that links it, and that target is checked.
  list(REMOVE_ITEM targets onnxprobe_library)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "^(INTERFACE_LIBRARY|UTILITY)$")
      _onnxprobe_check_target(${target} "${directory}")
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _onnxprobe_check_directory("${child}")
  endforeach()
endfunction()

function(_onnxprobe_check_links_at_end)
  get_property(role GLOBAL PROPERTY CMAKE_ROLE)
  if(role STREQUAL "PROJECT")
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _onnxprobe_check_directory "${CMAKE_SOURCE_DIR}")
  endif()
endfunction()
