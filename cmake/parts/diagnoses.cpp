// The commands that run models. They share most of their inline code, so they are one part.

#include <onnxprobe/audit/audit_impl.hpp>
#include <onnxprobe/audit/text_impl.hpp>
#include <onnxprobe/check/check_impl.hpp>
#include <onnxprobe/check/conformance_impl.hpp>
#include <onnxprobe/check/text_impl.hpp>
#include <onnxprobe/decode/decode_impl.hpp>
#include <onnxprobe/decode/text_impl.hpp>
#include <onnxprobe/locate/locate_impl.hpp>
#include <onnxprobe/locate/taps_impl.hpp>
#include <onnxprobe/locate/text_impl.hpp>
#include <onnxprobe/precision/precision_impl.hpp>
#include <onnxprobe/precision/text_impl.hpp>
#include <onnxprobe/repair/repair_impl.hpp>
#include <onnxprobe/repair/text_impl.hpp>
