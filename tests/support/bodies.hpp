#pragma once

// Small models whose work is inside an If, a Loop, a Scan or a local function.

#include <string>

namespace test {

/// Both branches use the same names, and one has a weight of its own.
inline const std::string two_branches = R"(g (float[N,4] x, bool first) => (float[N,4] y) <float gain = {1.5}> {
  y = If<then_branch = one () => (float[N,4] out) <float[4] shift = {0.1, 0.2, 0.3, 0.4}> {
           a = Mul(x, gain)  b = Add(a, shift)  c = LeakyRelu<alpha = 0.2>(b)  out = Sin(c) },
         else_branch = other () => (float[N,4] out) { a = Exp(x)  b = Mul(a, gain)  out = Cos(b) }>(first) })";

/// The branch is chosen by the data.
inline const std::string computed_branch = R"(g (float[N,4] x) => (float[N,4] y) <float limit = {100.0}> {
  top = ReduceMax<keepdims = 0>(x)
  is_small = Less(top, limit)
  y = If<then_branch = one () => (float[N,4] small) { a = Sin(x)  b = LeakyRelu<alpha = 0.2>(a)  small = Exp(b) },
         else_branch = other () => (float[N,4] large) { d = Cos(x)  large = Tanh(d) }>(is_small) })";

/// It ends by its condition, reads its counter, and stacks its states.
inline const std::string stacking_loop = R"(g (float[N,4] x) => (float[N,4] y, float[T,N,4] all)
  <int64 most = {50}, bool yes = {1}, int64 last = {2}, float gain = {1.25}> {
  y, all = Loop<body = turn (int64 i, bool go, float[N,4] s) => (bool again, float[N,4] next, float[N,4] item) {
    count = Cast<to = 1>(i)  a = Mul(s, gain)  b = Add(a, count)  c = Sin(b)  next = LeakyRelu<alpha = 0.2>(c)
    item = Neg(next)  again = Less(i, last) }>(most, yes, x) })";

inline const std::string backward_scan =
    R"(g (float[3,4] x) => (float[3] y, float[3,4] all) <float[3] start = {0.5, 1.0, 1.5}> {
  y, all = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [1],
                scan_output_directions = [1],
                body = turn (float[3] s, float[3] column) => (float[3] next, float[3] item) {
    a = Add(s, column)  next = LeakyRelu<alpha = 0.2>(a)  item = Sin(next) }>(start, x) })";

/// The function is called twice with other attributes, and uses a name of its caller.
inline const std::string function_calls = R"(g (float[N,4] x) => (float[N,4] y) {
  a = local.Layer<slope = 0.5>(x)  y = local.Layer<slope = 0.25>(a) }
  <domain: "local", opset_import: ["" : 17]>
  Layer <slope> (v) => (w) {
    a = Sin(v)  b = LeakyRelu<alpha: float = @slope>(a)  c = LeakyRelu<alpha = 0.2>(b)  w = Add(c, v) })";

}  // namespace test
