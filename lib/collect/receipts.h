// How many counts the inbox received under each name. Set against what an audit saw written under
// that name, this shows the files of processes that the command did not start.

#ifndef PROFVET_COLLECT_RECEIPTS_H_
#define PROFVET_COLLECT_RECEIPTS_H_

#include <map>
#include <optional>
#include <string>

#include "collect/folder.h"

namespace profvet::collect {

using CountsByName = std::map<std::string, double>;

// From now on the folder keeps receipts, also when it is resumed.
Status StartReceipts(const Folder& folder);
// `name` is that of a taken file. A later receipt for that file replaces this one.
Status AddReceipt(const Folder& folder, const std::string& name, double counts);
// By KeptName of the name in the inbox. Nothing if the folder keeps no receipts.
Result<std::optional<CountsByName>> ReadReceipts(const Folder& folder);

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_RECEIPTS_H_
