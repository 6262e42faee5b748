# Stops with the names of all the packages that the tool needs and lacks, so that one installation is enough.

set(lacking_apt "")
set(lacking_conda "")
macro(onnxprobe_lacks apt conda)
  list(APPEND lacking_apt ${apt})
  list(APPEND lacking_conda ${conda})
endmacro()

find_package(CLI11 CONFIG QUIET)
if(NOT TARGET CLI11::CLI11)
  onnxprobe_lacks(libcli11-dev cli11)
endif()
if(NOT TARGET onnxprobe::compare)
  onnxprobe_lacks(libeigen3-dev eigen)
endif()
if(NOT TARGET onnxprobe::formats)
  # The search for the library's targets ends at the first package that is missing, so the headers tell the rest.
  foreach(package "google/protobuf/message.h;libprotobuf-dev;libprotobuf" "onnx/onnx_pb.h;libonnx-dev;libonnx"
                  "nlohmann/json.hpp;nlohmann-json3-dev;nlohmann_json" "zip.h;libzip-dev;libzip")
    list(POP_FRONT package header)
    unset(folder)
    find_path(folder ${header} NO_CACHE)
    if(NOT folder)
      onnxprobe_lacks(${package})
    endif()
  endforeach()
endif()

if(lacking_apt)
  list(JOIN lacking_apt " " lacking_apt)
  list(JOIN lacking_conda " " lacking_conda)
  message(FATAL_ERROR "The onnxprobe tool needs packages that are missing. Install them with one of:\n"
                      "  sudo apt install ${lacking_apt}\n  conda install -c conda-forge ${lacking_conda}\n"
                      "For the library alone, give -DONNXPROBE_BUILD_TOOL=OFF.")
elseif(NOT TARGET onnxprobe::formats)
  message(FATAL_ERROR "The tool and the tests need: ${onnxprobe_MISSING}. `./dev build` installs them; "
                      "-DONNXPROBE_BUILD_TOOL=OFF does without.")
endif()
