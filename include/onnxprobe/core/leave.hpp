// Gives the program back the arithmetic and the macros that enter.hpp set aside.

ONNXPROBE_DETAIL_END_IEEE

#pragma pop_macro("min")
#pragma pop_macro("max")
