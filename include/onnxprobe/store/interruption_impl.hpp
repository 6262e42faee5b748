#pragma once

#include <functional>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/platform/temporary_paths.hpp>
#include <onnxprobe/store/interruption.hpp>
#include <utility>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE void remove_temporary_files_on_interrupt(std::function<void()> last_words) {
  detail::platform::TemporaryPaths::all().remove_on_interrupt(std::move(last_words));
}

ONNXPROBE_DETAIL_DEFINE void wait_if_interrupted() { detail::platform::TemporaryPaths::wait_if_interrupted(); }

}  // namespace onnxprobe
