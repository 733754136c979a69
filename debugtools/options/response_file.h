// @FILE: more words for the command line.

#ifndef PROFVET_DEBUGTOOLS_OPTIONS_RESPONSE_FILE_H_
#define PROFVET_DEBUGTOOLS_OPTIONS_RESPONSE_FILE_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "os/input_file.h"

namespace profvet {

inline constexpr int kDeepestResponseFile = 16;
inline constexpr int kMostResponseFiles = 10000;

using FileReader = absl::FunctionRef<Result<std::string>(const std::string&)>;

// Words are separated by white space. Quotes group, and a backslash escapes the next character.
Result<std::vector<std::string>> SplitResponseFile(Bytes file);

// Replaces each @FILE before "--" with that file's words, which may name further files.
Result<std::vector<std::string>> ExpandResponseFiles(const std::vector<std::string>& words,
                                                     FileReader read = ReadFile);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_OPTIONS_RESPONSE_FILE_H_
