// Reading and writing files, sessions, workers, and the text of findings.

#include <onnxprobe/formats/any_impl.hpp>
#include <onnxprobe/formats/pair_impl.hpp>
#include <onnxprobe/formats/recordings_impl.hpp>
#include <onnxprobe/formats/taps_impl.hpp>
#include <onnxprobe/graph/finding_impl.hpp>
#include <onnxprobe/runtime/authoring_impl.hpp>
#include <onnxprobe/runtime/dump_impl.hpp>
#include <onnxprobe/runtime/machine_failure_impl.hpp>
#include <onnxprobe/runtime/runtime_impl.hpp>
#include <onnxprobe/runtime/serve_impl.hpp>
#include <onnxprobe/runtime/worker_impl.hpp>
#include <onnxprobe/store/builder_impl.hpp>
#include <onnxprobe/store/interruption_impl.hpp>
#include <onnxprobe/store/inventory_impl.hpp>
#include <onnxprobe/store/load_impl.hpp>
#include <onnxprobe/store/model_file_impl.hpp>
#include <onnxprobe/store/plan_impl.hpp>
#include <onnxprobe/store/randomization_impl.hpp>
#include <onnxprobe/store/report_file_impl.hpp>
#include <onnxprobe/store/save_impl.hpp>
#include <onnxprobe/store/structure_impl.hpp>
#include <onnxprobe/store/taps_impl.hpp>

template std::shared_ptr<const onnxprobe::Runtime::Interface> onnxprobe::Runtime::hold(onnxprobe::Worker&&);
