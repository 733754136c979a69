// Writing text that holds names exactly as a profile spells them.

#ifndef PROFVET_DEBUGTOOLS_TEXT_OUTPUT_H_
#define PROFVET_DEBUGTOOLS_TEXT_OUTPUT_H_

#include <string>

#include "base/status.h"

namespace profvet {

// Like WriteFile, but if the text goes to a terminal, its control characters are escaped.
Status WriteTextOutput(const std::string& path, absl::string_view text);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_TEXT_OUTPUT_H_
