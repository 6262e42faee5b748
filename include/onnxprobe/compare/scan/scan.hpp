#pragma once

// Scans a pairing, on one thread or several. The tiles are grouped into fixed parts whose totals merge in order, so
// that even the sums do not depend on the number of threads.

#include <algorithm>
#include <array>
#include <atomic>
#include <onnxprobe/compare/scan/dispatch.hpp>
#include <thread>
#include <vector>

namespace onnxprobe::detail::compare {

class Scan {
 public:
  /// The errors are also added to `bracket`, if there is one. That needs a single thread, and `Kernels::count_errors`.
  Scan(const Pairing& pairing, const Kernels& kernels, Work work, Bracket* bracket = nullptr)
      : pairing_(pairing),
        kernels_(kernels),
        work_(work),
        bracket_(bracket),
        tiles_per_part_(pairing.tile_count() <= 1 ? 1 : part_size / pairing.tile_size()),
        parts_(pairing.tile_count() <= 1 ? 1 : (pairing.tile_count() + tiles_per_part_ - 1) / tiles_per_part_) {}

  /// 0 threads means one for each core. With `Work::verdict`, the totals may stop once the tensors cannot match.
  [[nodiscard]] Totals run(unsigned threads) const {
    Totals totals;
    if (parts_ == 1) {
      scan_part(0, totals);
    } else {
      scan_parts(threads == 0 ? std::thread::hardware_concurrency() : threads, totals);
    }
    return totals;
  }

 private:
  /// The pairs in a part: enough to dwarf the cost of handing it to a thread.
  static constexpr std::int64_t part_size = std::int64_t{1} << 20U;
  /// Each part's totals are held until its wave ends, so this bounds their memory.
  static constexpr std::int64_t parts_per_wave = 128;
  /// More threads would add buffers, but no memory bandwidth.
  static constexpr unsigned max_threads = 16;
  /// The pairs that stand in for a block where no kernel applies. Few, because the worst blocks are read again.
  static constexpr std::int64_t exact_block_size = 1024;

  ONNXPROBE_DETAIL_NOINLINE void scan_part(std::int64_t part, Totals& totals) const {
    const std::int64_t first = part * tiles_per_part_;
    const std::int64_t end = std::min(first + tiles_per_part_, pairing_.tile_count());
    if (kernels_.scan != nullptr) {
      BlockReader reader(pairing_, kernels_.codec);
      reader.seek(first, end);
      return kernels_.scan(reader, totals, bracket_);
    }
    for (std::int64_t number = first; number < end; ++number) {
      const Tile tile = pairing_.tile(number);
      for (std::int64_t at = 0; at < tile.count(); at += exact_block_size) {
        add_by_exact_rule(pairing_, {tile, at, std::min(exact_block_size, tile.count() - at)}, totals);
      }
    }
  }

  /// Parts that several threads share out among themselves.
  struct Wave {
    const Scan& scan;
    std::int64_t first;
    std::vector<Totals> results;
    std::atomic<std::size_t> next = 0;
    std::atomic<bool> out_of_memory = false;

    static void work(Wave* wave) noexcept {
      const KeepSubnormals keep;
      const bool had_memory = completes_without<std::bad_alloc>([&] {
        for (std::size_t i = wave->next++; i < wave->results.size(); i = wave->next++) {
          wave->scan.scan_part(wave->first + static_cast<std::int64_t>(i), wave->results[i]);
        }
      });
      if (!had_memory) wave->out_of_memory = true;
    }
  };

  ONNXPROBE_DETAIL_RARE void scan_parts(unsigned threads, Totals& totals) const {
    const std::int64_t step = threads > 1 ? parts_per_wave : 1;
    for (std::int64_t first = 0; first < parts_; first += step) {
      Wave wave{*this, first, std::vector<Totals>(static_cast<std::size_t>(std::min(step, parts_ - first)))};
      std::array<std::thread, max_threads> helpers;
      // If a thread cannot start, those that did start do the work.
      completes_without<std::exception>([&] {
        for (std::size_t i = 1; i < std::min<std::size_t>(std::min(threads, max_threads), wave.results.size()); ++i) {
          helpers[i] = std::thread(Wave::work, &wave);
        }
      });
      Wave::work(&wave);
      for (std::thread& helper : helpers) {
        if (helper.joinable()) helper.join();
      }
      if (wave.out_of_memory) throw_error(std::bad_alloc());
      for (const Totals& result : wave.results) totals.merge(result);
      if (work_ == Work::verdict && totals.has_failed(pairing_)) return;
    }
  }

  const Pairing& pairing_;
  const Kernels& kernels_;
  Work work_;
  Bracket* bracket_;
  std::int64_t tiles_per_part_;
  std::int64_t parts_;
};

}  // namespace onnxprobe::detail::compare
