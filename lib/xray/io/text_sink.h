// Output that can be far larger than memory, gathered into large pieces.

#ifndef PROFVET_XRAY_IO_TEXT_SINK_H_
#define PROFVET_XRAY_IO_TEXT_SINK_H_

#include <functional>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/status.h"
#include "base/threshold.h"

namespace profvet::xray {

// After a failed write the rest is discarded, and Flush returns the failure.
class TextSink {
 public:
  explicit TextSink(std::function<Status(Bytes)> write) : write_(std::move(write)) {}

  template <typename... Pieces>
  void Append(const Pieces&... pieces) {
    absl::StrAppend(&pending_, pieces...);
    if (pending_.size() >= Threshold(1 << 16)) status_ = Flush();
  }

  Status Flush() {
    if (status_.ok()) status_ = write_(pending_);
    pending_.clear();
    return status_;
  }

 private:
  std::function<Status(Bytes)> write_;
  std::string pending_;
  Status status_;
};

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_TEXT_SINK_H_
