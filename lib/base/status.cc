#include "base/status.h"

namespace profvet {

Status::Status(Finding finding) : finding_(std::make_shared<const Finding>(std::move(finding))) {}

Status Status::In(absl::string_view file) const {
  if (ok() || !finding_->file.empty()) return *this;
  Finding located = *finding_;
  located.file = std::string(file);
  return located;
}

}  // namespace profvet
