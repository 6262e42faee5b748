#pragma once

// What a recorder for a service keeps, and what it has kept.

#include <cstddef>
#include <onnxprobe/core/error.hpp>
#include <optional>

namespace onnxprobe {

namespace detail::store {
class CallQueue;
}  // namespace detail::store

/// What a `ServiceRecorder` keeps.
struct ServiceRecordOptions {
  /// The share of calls that is sampled, from 0 to 1. They are spread evenly, and start with the first.
  double share = 1;
  /// The most sampled calls that the folder may hold.
  std::size_t limit = 1000;
  /// The most calls that threw, which it may hold beside those. They are kept whether or not they are sampled.
  std::size_t failure_limit = 100;
  /// The most bytes of copies that wait to be written. The last quarter is only for calls that threw.
  std::size_t queue_bytes = std::size_t{256} << 20U;
};

/// What became of a `ServiceRecorder`'s calls. A call that was sampled, or that threw, adds to one of the other
/// counts as soon as it is written or dropped.
struct RecordCounts {
  std::size_t calls = 0;       ///< All calls, sampled or not.
  std::size_t recorded = 0;    ///< Written with their outputs.
  std::size_t failures = 0;    ///< They threw, and their inputs were written.
  std::size_t over_limit = 0;  ///< Dropped, since the folder held enough.
  std::size_t queue_full = 0;  ///< Dropped, since the disk did not keep up.
  std::size_t unsaved = 0;     ///< Dropped by an error, such as a full disk or a call that is larger than the queue.
  /// The latest such error.
  std::optional<ErrorInfo> last_error = {};
};

}  // namespace onnxprobe
