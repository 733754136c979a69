// The build IDs of files that were merged into a part whose indexed version has no place for them.
// The output may have one.

#ifndef PROFVET_COLLECT_BUILD_IDS_H_
#define PROFVET_COLLECT_BUILD_IDS_H_

#include <set>
#include <string>
#include <vector>

#include "collect/folder.h"

namespace profvet::collect {

// Replaces those that were saved before.
Status SaveBuildIds(const Folder& folder, const std::vector<std::string>& ids);
Result<std::set<std::string>> SavedBuildIds(const Folder& folder);

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_BUILD_IDS_H_
