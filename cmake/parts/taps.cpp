// Finding the first wrong tap of a port by hand.

#include <onnxprobe/locate/taps_impl.hpp>
