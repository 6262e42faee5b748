#pragma once

// Finds the logits among outputs, and chooses a token from them.

#include <algorithm>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/trace/slabs.hpp>
#include <span>
#include <string>
#include <vector>

namespace onnxprobe::detail::decode {

using Tokens = std::vector<std::int64_t>;

/// The position of the logits among outputs that could hold them: by their name, or else the first.
inline std::size_t logits_among(const std::vector<std::string>& names) {
  auto found = std::ranges::find(names, "logits");
  if (found == names.end())
    found = std::ranges::find_if(
        names, [](const std::string& name) { return ascii_lowercase(name).find("logit") != std::string::npos; });
  return found == names.end() ? 0 : static_cast<std::size_t>(found - names.begin());
}

/// Whether it is [rows, tokens, vocabulary] or [rows, vocabulary].
inline bool may_be_logits(const Value& value) {
  return trace::is_plain(value) && is_floating(value.tensor().dtype()) && value.tensor().count() > 0 &&
         (value.tensor().rank() == 2 || value.tensor().rank() == 3);
}

/// The logits of the next token, as [rows, vocabulary]. Anything else than logits stays as it is.
inline Value last_position(const Value& logits) {
  if (!may_be_logits(logits) || logits.tensor().rank() == 2) return logits;
  const Shape& shape = logits.tensor().shape();
  return reshaped(trace::slab(logits.tensor(), 1, shape[1] - 1, 1).clone(), {shape[0], shape[2]});
}

/// One row of a matrix.
template <class Number>
std::vector<Number> row_of(const Tensor& matrix, std::size_t row) {
  const std::int64_t width = matrix.shape()[1];
  std::vector<Number> numbers(static_cast<std::size_t>(width));
  if (width > 0) read_as(matrix.view(), static_cast<std::int64_t>(row) * width, width, numbers.data());
  return numbers;
}

struct Choice {
  std::int64_t token = 0;
  /// How far its logit lies above the next best.
  double margin = 0;
};

/// The first of the best tokens, but for those that are `passed_over`. A NaN is never the best.
inline Choice best_token(std::vector<double> logits, const Tokens& passed_over = {}) {
  for (const std::int64_t token : passed_over) {
    if (token < std::ssize(logits)) logits[static_cast<std::size_t>(token)] = -infinity;
  }
  Choice choice;
  double best = -infinity;
  double second = -infinity;
  for (std::int64_t token = 0; const double logit : logits) {
    if (logit > best) {
      second = std::exchange(best, logit);
      choice.token = token;
    } else if (logit > second) {
      second = logit;
    }
    ++token;
  }
  choice.margin = best == second ? 0 : best - second;
  return choice;
}

/// The tokens that greedy decoding would have taken before `taken`. `generate()` may suppress, penalise or sample.
inline Tokens better_tokens(std::span<const double> logits, std::int64_t taken) {
  const double bar = taken >= 0 && taken < std::ssize(logits) ? logits[static_cast<std::size_t>(taken)] : -infinity;
  Tokens better;
  for (std::int64_t token = 0; const double logit : logits) {
    if (logit > bar || (logit == bar && token < taken)) better.push_back(token);
    ++token;
  }
  return better;
}

/// The best token of each row.
inline Tokens best_tokens(const Tensor& logits) {
  Tokens tokens(static_cast<std::size_t>(logits.shape()[0]));
  for (std::size_t row = 0; row < tokens.size(); ++row) tokens[row] = best_token(row_of<double>(logits, row)).token;
  return tokens;
}

}  // namespace onnxprobe::detail::decode
