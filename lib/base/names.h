// Making names and paths from a profile fit to show.

#ifndef PROFVET_BASE_NAMES_H_
#define PROFVET_BASE_NAMES_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace profvet {

// Demangles C++ and Rust names, keeping a "file:" or "file;" prefix. Other names come back as is.
std::string Demangle(absl::string_view name);

// Writes control characters, direction overrides and bytes that are not UTF-8 as \xNN.
std::string Printable(absl::string_view text);

// One word of a shell command that a person can paste.
std::string ShellQuote(absl::string_view word);

// "1 file", "2 files".
std::string Plural(uint64_t count, absl::string_view noun);

}  // namespace profvet

#endif  // PROFVET_BASE_NAMES_H_
