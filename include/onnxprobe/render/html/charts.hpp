#pragma once

// Pictures of errors, as SVG for a page.

#include <algorithm>
#include <array>
#include <cmath>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/render/html/page.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

inline constexpr const char* calm_color = "#3b78b5";
inline constexpr const char* alarm_color = "#c62828";

/// From pale yellow at 0 to red at 1; black text is readable on all of it.
inline std::string heat_color(double share) {
  constexpr std::array colors{"#fff9db", "#ffeda0", "#fed976", "#feb24c", "#fd8d3c", "#fc5e3a", "#ee3b30"};
  return colors[static_cast<std::size_t>(std::lround(std::clamp(share, 0.0, 1.0) * (colors.size() - 1)))];
}

class Svg {
 public:
  Svg(int width, int height) : markup_(concat("<svg role=\"img\" viewBox=\"0 0 ", width, ' ', height, "\">")) {}

  void box(double x, double y, double width, double height, std::string_view fill, std::string_view tip = {}) {
    append(markup_, "<rect x=\"", x, "\" y=\"", y, "\" width=\"", width, "\" height=\"", height,
           "\" shape-rendering=\"crispEdges\" fill=\"", fill,
           tip.empty() ? "\"/>" : concat("\">", html_element("title", tip), "</rect>"));
  }

  void dot(double x, double y, double radius, std::string_view fill, std::string_view tip) {
    append(markup_, "<circle cx=\"", x, "\" cy=\"", y, "\" r=\"", radius, "\" fill=\"", fill, "\">",
           html_element("title", tip), "</circle>");
  }

  /// `anchor` is "start", "middle" or "end".
  void label(double x, double y, std::string_view anchor, std::string_view text) {
    append(markup_, "<text x=\"", x, "\" y=\"", y, "\" text-anchor=\"", anchor, "\">", html_text(text), "</text>");
  }

  std::string close() && { return markup_.append("</svg>"); }

 private:
  std::string markup_;
};

struct DepthPoint {
  std::size_t depth;
  /// Infinite for one that cannot be measured.
  double error;
  std::string tip;
  bool is_marked = false;
};

/// Errors on a logarithmic scale, with a row for 0 below and one named `beyond` above. `across` names the depth.
inline std::string depth_chart(std::vector<DepthPoint> points, std::string_view beyond,
                               std::string_view across = "nodes from the inputs") {
  constexpr double left = 90, right = 985, top = 14, bottom = 214;
  double deepest = 1, low = 0, high = -300;
  for (const DepthPoint& point : points) {
    deepest = std::max(deepest, static_cast<double>(point.depth));
    if (point.error <= 0 || !is_finite(point.error)) continue;
    low = std::min(low, std::floor(std::log10(point.error)));
    high = std::max(high, std::ceil(std::log10(point.error)));
  }
  high = std::max(high, low + 1);
  low = std::max(low, high - 12);
  const auto x_of = [&](double depth) { return left + 8 + (right - left - 16) * depth / deepest; };
  const auto y_of = [&](double decade) { return bottom - (bottom - top) * (decade - low + 1) / (high - low + 2); };
  Svg svg(1000, 250);
  for (int row = static_cast<int>(low) - 1; row <= high + 1; ++row) {
    svg.box(left, y_of(row), right - left, 1, "#e4e8ec");
    svg.label(left - 6, y_of(row) + 4, "end",
              row < low    ? "0"
              : row > high ? std::string(beyond)
                           : number_text(std::pow(10.0, row), 1));
  }
  const auto step = static_cast<std::size_t>(std::ceil(deepest / 10));
  for (std::size_t depth = 0; static_cast<double>(depth) <= deepest; depth += step)
    svg.label(x_of(static_cast<double>(depth)), bottom + 18, "middle", concat(depth));
  svg.label(right, bottom + 33, "end", across);
  sort_stably(points, [](const DepthPoint& one, const DepthPoint& other) { return !one.is_marked && other.is_marked; });
  for (const auto& [depth, error, tip, is_marked] : points) {
    const double decade = error <= 0 ? low - 1 : std::clamp(std::log10(error), low, high + 1);
    svg.dot(x_of(static_cast<double>(depth)), y_of(decade), is_marked ? 6 : 3, is_marked ? alarm_color : calm_color,
            tip);
  }
  return std::move(svg).close();
}

inline std::string histogram_chart(std::vector<HistogramBin> bins) {
  constexpr std::size_t most = 11;
  constexpr double left = 70, width = 350, row = 20;
  std::erase_if(bins, [](const HistogramBin& bin) { return bin.count == 0; });
  for (; bins.size() > most; bins.erase(bins.begin() + 1)) bins[2].count += bins[1].count;
  std::int64_t largest = 1;
  for (const HistogramBin& bin : bins) largest = std::max(largest, bin.count);
  Svg svg(500, 230);
  double y = 4;
  for (const HistogramBin& bin : bins) {
    const double length = std::max(1.0, width * static_cast<double>(bin.count) / static_cast<double>(largest));
    svg.label(left - 6, y + 12, "end", bin.high == 0 ? "0" : concat("< ", bin.high));
    svg.box(left, y, length, row - 4, calm_color);
    svg.label(left + length + 6, y + 12, "start", concat(bin.count));
    y += row;
  }
  return std::move(svg).close();
}

/// The largest error in each cell of a grid over the tensor, whose last axis runs across and whose others run down.
struct ErrorGrid {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t cells_down = 1;
  std::int64_t cells_across = 1;
  std::vector<double> cells = {};

  ErrorGrid(const TensorView& expected, const TensorView& actual) {
    const Shape shape = trace::without_ones(expected.shape());
    columns = shape.empty() ? 1 : shape[shape.size() - 1];
    rows = expected.count() / columns;
    cells_down = std::min<std::int64_t>(rows, 48);
    cells_across = std::min<std::int64_t>(columns, 96);
    cells.resize(static_cast<std::size_t>(cells_down * cells_across));
    trace::ElementBlock wanted;
    trace::ElementBlock got;
    for (std::int64_t first = 0; first < expected.count(); first += got.count) {
      wanted.read(expected, first);
      got.read(actual, first);
      for (std::int64_t i = 0; i < got.count; ++i) {
        const double left = wanted.values[i];
        const double right = got.values[i];
        if (left == right || (is_nan(left) && is_nan(right))) continue;
        const double error = std::abs(right - left);
        double& cell = at((first + i) / columns * cells_down / rows, (first + i) % columns * cells_across / columns);
        cell = std::max(cell, is_nan(error) ? infinity : error);
      }
    }
  }

  double& at(std::int64_t down, std::int64_t across) {
    return cells[static_cast<std::size_t>(down * cells_across + across)];
  }
};

inline std::string error_map(const TensorView& expected, const TensorView& actual) {
  constexpr double left = 70, width = 425, height = 185, decades = 3;
  ErrorGrid grid(expected, actual);
  double largest = 0;
  for (const double error : grid.cells) largest = is_finite(error) ? std::max(largest, error) : largest;
  const double cell_width = width / static_cast<double>(grid.cells_across);
  const double cell_height = height / static_cast<double>(grid.cells_down);
  Svg svg(500, 230);
  svg.box(left, 4, width, height, "#eef2f6");
  for (std::int64_t down = 0; down < grid.cells_down; ++down) {
    for (std::int64_t across = 0; across < grid.cells_across; ++across) {
      const double error = grid.at(down, across);
      if (error == 0) continue;
      svg.box(left + static_cast<double>(across) * cell_width, 4 + static_cast<double>(down) * cell_height, cell_width,
              cell_height,
              is_finite(error) ? heat_color(1 + (std::log10(error) - std::log10(largest)) / decades) : "#000");
    }
  }
  svg.label(left - 6, 14, "end", to_string(unravel(0, expected.shape())));
  if (grid.rows > 1)
    svg.label(left - 6, height + 2, "end", to_string(unravel(expected.count() - grid.columns, expected.shape())));
  svg.label(left + width, height + 17, "end", concat("column ", grid.columns - 1));
  const std::array<std::array<std::string, 2>, 4> legend{
      {{"#eef2f6", "equal"},
       {heat_color(0), concat("up to ", number_text(largest / 1000, 2))},
       {heat_color(1), number_text(largest, 2)},
       {"#000", "not finite"}}};
  double x = left;
  for (const auto& [color, meaning] : legend) {
    svg.box(x, 212, 12, 12, color);
    svg.label(x + 16, 222, "start", meaning);
    x += 110;
  }
  return std::move(svg).close();
}

/// A histogram and a map, side by side; nothing unless both are numeric tensors of one shape that hold something.
inline std::string error_pictures(const Value& expected, const Value& actual) {
  if (!expected.is_tensor() || !actual.is_tensor()) return {};
  const Tensor& wanted = expected.tensor();
  const Tensor& got = actual.tensor();
  const bool is_text = wanted.dtype() == DType::string || got.dtype() == DType::string;
  if (is_text || wanted.shape() != got.shape() || wanted.count() == 0 ||
      is_complex(wanted.dtype()) != is_complex(got.dtype()))
    return {};
  const Report report = onnxprobe::compare(expected, actual, {.check_dtype = false}, {.histogram = true});
  return concat("<div class=pair>",
                html_figure(histogram_chart(report.leaves.at(0).histogram), "Elements by their absolute error"),
                html_figure(error_map(trace::as_real(wanted).view(), trace::as_real(got).view()),
                            "Where the errors lie: the last axis runs across, the others down"),
                "</div>\n");
}

}  // namespace onnxprobe::detail::render
