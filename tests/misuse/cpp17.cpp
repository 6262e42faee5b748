// Says: needs C++20
// With: -std=c++17

#include <onnxprobe/compare.hpp>

int main() {}
