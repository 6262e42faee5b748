# Says what an onnxprobe:: target lacks, if it could not be defined.

# Notes whether the search for a dependency has succeeded.
function(_onnxprobe_note dependency found)
  if(found)
    set_property(GLOBAL PROPERTY onnxprobe_search_${dependency} found)
  else()
    set_property(GLOBAL PROPERTY onnxprobe_search_${dependency} failed)
  endif()
endfunction()

# Sets `result` to a sentence, and to a line for each dependency that onnxprobe::NAME lacks.
function(_onnxprobe_why_undefined result name)
  set(needs_compare eigen)
  set(needs_onnxprobe eigen protobuf onnx)
  set(needs_formats ${needs_onnxprobe} json zip)
  set(needs_compiled ${needs_formats})
  foreach(engine onnxruntime openvino opencv_dnn)
    set(needs_${engine} ${needs_onnxprobe} ${engine})
  endforeach()
  if(NOT DEFINED needs_${name})
    set(${result} "There is no onnxprobe::${name}. The targets are compare, onnxprobe, formats, compiled, onnxruntime, \
openvino and opencv_dnn." PARENT_SCOPE)
    return()
  endif()

  # A header of each, and what the user reads.
  set(eigen Eigen/Core "Eigen 3.4 or later (apt: libeigen3-dev, conda: eigen)")
  set(protobuf google/protobuf/message.h "protobuf (apt: libprotobuf-dev, conda: libprotobuf)")
  set(onnx onnx/onnx_pb.h "onnx (apt: libonnx-dev, conda: libonnx)")
  set(json nlohmann/json.hpp "nlohmann-json (apt: nlohmann-json3-dev, conda: nlohmann_json)")
  set(zip zip.h "libzip (apt: libzip-dev, conda: libzip)")
  set(onnxruntime onnxruntime_cxx_api.h "ONNX Runtime 1.17 or later (set onnxruntime_ROOT to its prefix)")
  set(openvino openvino/openvino.hpp "OpenVINO (set OpenVINO_DIR, or find it before onnxprobe)")
  set(opencv_dnn opencv2/dnn.hpp "OpenCV's dnn (set OpenCV_DIR, or find it before onnxprobe)")

  set(text "There is no onnxprobe::${name}. Not found:")
  foreach(need IN LISTS needs_${name})
    list(POP_FRONT ${need} header description)
    get_property(search GLOBAL PROPERTY onnxprobe_search_${need})
    set(folder NOTFOUND)
    # The search ends at the first package that is missing, so the headers tell the rest.
    if(NOT search)
      find_path(folder ${header} HINTS ${onnxruntime_ROOT} $ENV{onnxruntime_ROOT} NO_CACHE
                PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session onnxruntime opencv4)
    endif()
    if(NOT search STREQUAL "found" AND NOT folder)
      string(APPEND text "\n  ${description}")
    endif()
  endforeach()
  get_property(own_need GLOBAL PROPERTY onnxprobe_lack_of_${name})
  if(own_need)
    string(APPEND text "\n  ${own_need}")
  endif()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()
