#pragma once

// Pairs the items of one set, and says which are missing, extra or changed.

#include <functional>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/sets/matching.hpp>
#include <onnxprobe/core/string_type.hpp>
#include <onnxprobe/core/tensor.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::compare {

/// Items this near, as a share of a leaf's root mean square, are taken for the same one. It is above the noise of 8-bit
/// models. It passes nothing: a tolerance, a gate or the rounding floor then judges the pair.
inline constexpr double same_item_within = 0.1;

/// One leaf of a set.
struct Member {
  Path path;
  Tensor expected;
  Tensor actual;
  Limits limits;
  /// It has no elementwise limits of its own, since gates or the rounding floor judge it.
  bool is_loose = false;
};

/// The product of the sizes from axis `first` up to `end`.
inline std::size_t size_between(const Shape& shape, std::size_t first, std::size_t end) {
  std::size_t product = 1;
  for (std::size_t axis = first; axis < end; ++axis) product *= static_cast<std::size_t>(shape[axis]);
  return product;
}

template <class WhenUsed>
class ItemPairing {
 public:
  /// Each side's leaves must agree in their sizes up to the axis, and the two sides in all other sizes.
  ItemPairing(const std::vector<Member>& members, std::size_t axis)
      : members_(members),
        axis_(axis),
        expected_count_(size_between(members[0].expected.shape(), axis, axis + 1)),
        actual_count_(size_between(members[0].actual.shape(), axis, axis + 1)) {
    const std::size_t sets = size_between(members[0].expected.shape(), 0, axis);
    for (const Member& member : members) {
      const std::size_t count = size_between(member.expected.shape(), axis + 1, member.expected.rank());
      columns_.push_back({width_, count, member.limits});
      width_ += count;
    }
    // Items without any element are still counted.
    if (width_ == 0) columns_.push_back({width_++, 1});
    expected_ = table_of(&Member::expected, sets * expected_count_);
    actual_ = table_of(&Member::actual, sets * actual_count_);
    for (std::size_t leaf = 0; leaf < members.size(); ++leaf) measure(leaf);
    report.axis = axis;
    report.expected_count = static_cast<std::int64_t>(sets * expected_count_);
    report.actual_count = static_cast<std::int64_t>(sets * actual_count_);
    sources_.assign(sets * actual_count_, no_row);
    for (std::size_t set = 0; set < sets; ++set) pair(set);
  }

  /// The leaf's two sides in the actual one's shape and order. Both have zeros where an actual item has no partner.
  [[nodiscard]] std::pair<Tensor, Tensor> arranged(std::size_t leaf) const {
    const Member& member = members_[leaf];
    const auto width = static_cast<std::int64_t>(columns_[leaf].count);
    const auto arrange = [&](const Tensor& side, bool is_expected) {
      const NewTensor made = allocate_tensor(side.dtype(), member.actual.shape());
      const bool is_text = side.dtype() == DType::string;
      const std::size_t bytes = is_text ? 0 : byte_size(side.dtype(), width);
      for (std::size_t row = 0; row < sources_.size() && width > 0; ++row) {
        const auto first = static_cast<std::int64_t>(is_expected ? sources_[row] : row);
        if (sources_[row] == no_row) {
          std::fill_n(made.as<std::byte>() + row * bytes, bytes, std::byte{});
        } else if (is_text) {
          std::string* text = made.as<std::string>() + row * columns_[leaf].count;
          for (std::int64_t i = 0; i < width; ++i) text[i] = string_at(side.view(), first * width + i);
        } else {
          copy_elements(side.view(), first * width, width, made.as<std::byte>() + row * bytes);
        }
      }
      return made.tensor;
    };
    return {arrange(member.expected, true), arrange(member.actual, false)};
  }

  SetReport report;

 private:
  /// Strings become their hashes, and large integers round. The pairs are compared exactly later, so neither can pass
  /// what differs.
  [[nodiscard]] std::vector<double> table_of(Tensor Member::* side, std::size_t rows) const {
    std::vector<double> table(rows * width_);
    for (std::size_t leaf = 0; leaf < members_.size(); ++leaf) {
      const TensorView& tensor = (members_[leaf].*side).view();
      const auto width = static_cast<std::int64_t>(columns_[leaf].count);
      for (std::size_t row = 0; row < rows && width > 0; ++row) {
        double* cells = &table[row * width_ + columns_[leaf].first];
        const std::int64_t first = static_cast<std::int64_t>(row) * width;
        if (tensor.dtype() != DType::string) read_as(tensor, first, width, cells);
        for (std::int64_t i = 0; tensor.dtype() == DType::string && i < width; ++i)
          cells[i] = static_cast<double>(std::hash<std::string>{}(string_at(tensor, first + i)));
      }
    }
    return table;
  }

  /// The root mean square of the finite expected numbers in these columns.
  [[nodiscard]] double size_of(std::size_t first_column, std::size_t columns) const {
    double squares = 0;
    double count = 0;
    for (std::size_t first = first_column; first < expected_.size(); first += width_) {
      for (const double cell : std::span<const double>(expected_).subspan(first, columns)) {
        if (!is_finite(cell * cell)) continue;
        squares += cell * cell;
        ++count;
      }
    }
    return squares > 0 ? std::sqrt(squares / count) : 0;
  }

  void measure(std::size_t leaf) {
    // A short row may pack pixels, a score and a class. A column that is tiny beside the others may be all noise.
    constexpr std::size_t widest_packed_row = 16;
    constexpr double least_share = 1e-3;
    Columns& columns = columns_[leaf];
    if (const double size = size_of(columns.first, columns.count); size > 0) columns.scale = size;
    if (!members_[leaf].is_loose) return;
    const auto within = [&](double size) { return Limits{same_item_within * size, 0, columns.limits.equal_nan}; };
    columns.limits = within(columns.scale);
    for (std::size_t i = 0; columns.count <= widest_packed_row && i < columns.count; ++i)
      columns.own_limits.push_back(within(std::max(size_of(columns.first + i, 1), least_share * columns.scale)));
  }

  void pair(std::size_t set) {
    const std::size_t expected_start = set * expected_count_;
    const std::size_t actual_start = set * actual_count_;
    const Matching<WhenUsed> matching(
        std::span<const double>(expected_).subspan(expected_start * width_, expected_count_ * width_),
        std::span<const double>(actual_).subspan(actual_start * width_, actual_count_ * width_), columns_);
    std::vector<std::size_t> missing;
    std::size_t row = 0;
    for (const std::size_t partner : matching.partners()) {
      if (partner == no_row) missing.push_back(row);
      if (partner != no_row) sources_[actual_start + partner] = expected_start + row;
      ++row;
    }
    std::vector<std::size_t> extra;
    for (row = 0; row < actual_count_; ++row) {
      if (sources_[actual_start + row] == no_row) extra.push_back(row);
    }
    report.matched += static_cast<std::int64_t>(expected_count_ - missing.size());
    // Each search reads every extra item, and nobody reads more changes than these.
    constexpr std::size_t most_searches = 256;
    for (std::size_t i = 0; i < missing.size(); ++i) {
      const auto twin = i < most_searches ? changed_version(matching, missing[i], extra) : extra.end();
      add_unpaired(matching, set, missing[i], twin == extra.end() ? no_row : *twin);
      if (twin != extra.end()) extra.erase(twin);
    }
    for (const std::size_t other : extra) add_unpaired(matching, set, no_row, other);
  }

  /// The nearest extra item that is near the missing one in at least half of its numbers.
  auto changed_version(const Matching<WhenUsed>& matching, std::size_t row, std::vector<std::size_t>& extra) const {
    auto best = extra.end();
    double least = infinity;
    for (auto other = extra.begin(); other != extra.end(); ++other) {
      std::size_t alike = 0;
      for (const Columns& leaf : columns_)
        alike += matching.distance_in(leaf, row, *other) <= same_item_within ? leaf.count : 0;
      const double distance = 2 * alike >= width_ ? matching.distance(row, *other) : infinity;
      if (distance < least) std::tie(best, least) = std::pair(other, distance);
    }
    return best;
  }

  void add_unpaired(const Matching<WhenUsed>& matching, std::size_t set, std::size_t row, std::size_t other) {
    UnpairedItem item;
    if (row != no_row) item.expected = index_of(members_[0].expected, set * expected_count_ + row);
    if (other != no_row) item.actual = index_of(members_[0].actual, set * actual_count_ + other);
    for (std::size_t leaf = 0; leaf < members_.size(); ++leaf) {
      if (item.expected && item.actual && matching.matches_in(columns_[leaf], row, other)) continue;
      const Member& member = members_[leaf];
      append(item.values, item.values.empty() ? "" : "; ", place_text(member.path), ' ',
             item.expected ? row_text(member.expected, set * expected_count_ + row, columns_[leaf].count) : "",
             item.expected && item.actual ? " became " : "",
             item.actual ? row_text(member.actual, set * actual_count_ + other, columns_[leaf].count) : "");
    }
    report.unpaired.push_back(std::move(item));
  }

  [[nodiscard]] Shape index_of(const Tensor& side, std::size_t row) const {
    Shape sizes;
    for (std::size_t axis = 0; axis <= axis_; ++axis) sizes.push_back(side.shape()[axis]);
    return unravel(static_cast<std::int64_t>(row), sizes);
  }

  static std::string row_text(const Tensor& side, std::size_t row, std::size_t width) {
    constexpr std::size_t most = 6;
    std::string text;
    for (std::size_t i = 0; i < std::min(width, most); ++i)
      append(text, i > 0 ? ", " : "", element_text(side.view(), static_cast<std::int64_t>(row * width + i)));
    return width == 1 ? text : concat('(', text, width > most ? ", ...)" : ")");
  }

  const std::vector<Member>& members_;
  std::size_t axis_;
  /// The items in each set.
  std::size_t expected_count_;
  std::size_t actual_count_;
  std::vector<Columns> columns_;
  std::size_t width_ = 0;
  std::vector<double> expected_;
  std::vector<double> actual_;
  /// For each actual item of all the sets, its expected one, or `no_row`.
  std::vector<std::size_t> sources_;
};

}  // namespace onnxprobe::detail::compare
