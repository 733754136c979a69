// Listing, moving and deleting files, as the folder and the inbox both do.

#ifndef PROFVET_COLLECT_FILES_H_
#define PROFVET_COLLECT_FILES_H_

#include <cstdint>
#include <string>
#include <system_error>
#include <vector>

#include "base/status.h"

namespace profvet::collect {

Status StatusOf(const std::error_code& error, const std::string& path, absl::string_view action);

// Sorted.
Result<std::vector<std::string>> NamesIn(const std::string& folder);

// The number with which a name starts, or 0.
uint64_t LeadingNumber(absl::string_view name);

// A file that is gone already is no failure.
Status Delete(const std::string& path);

// Deletes as much of a folder as it can, without following links. Returns whether it is gone.
bool RemoveTree(const std::string& path);

// Makes a folder that only its owner can enter, or closes an existing one to all others.
Status MakePrivateFolder(const std::string& path);

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_FILES_H_
