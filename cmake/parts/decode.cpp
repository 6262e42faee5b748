// Decoding text with two models.

#include <onnxprobe/decode/decode_impl.hpp>
#include <onnxprobe/decode/text_impl.hpp>
