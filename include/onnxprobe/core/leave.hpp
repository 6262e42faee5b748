// Gives the program back the macros that enter.hpp set aside.

#pragma pop_macro("min")
#pragma pop_macro("max")
