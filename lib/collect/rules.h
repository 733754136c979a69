// Rules of `profvet collect`.

#ifndef PROFVET_COLLECT_RULES_H_
#define PROFVET_COLLECT_RULES_H_

#include "base/finding.h"

namespace profvet::collect {

inline constexpr Rule kCollectFolder{
    "collect-folder", Severity::kError,
    "The folder for a run's profiles is in use, is not profvet's, or cannot be resumed.", "",
    "Name another folder with --folder."};
inline constexpr Rule kStillRunning{
    "still-running", Severity::kWarning,
    "Processes outlived the command, so what they count from now on is not in the output.",
    "The command started a server or a daemon and did not stop it.",
    "Stop them before the command ends, or raise --wait."};
inline constexpr Rule kNoProfiles{
    "no-profiles", Severity::kError, "The command wrote no profile.",
    "Nothing that it ran is instrumented, or it sets or drops LLVM_PROFILE_FILE.",
    "`profvet audit` shows where each process writes."};
inline constexpr Rule kSharedPid{
    "shared-pid", Severity::kWarning,
    "Processes with the same ID used one file, and one may have erased the counts of another.",
    "They ran in different PID namespaces, and each empties its file when it starts.",
    "Add --pattern=%p-%m.profraw, with which they add to the file under a lock."};
inline constexpr Rule kInboxUnreachable{
    "inbox-unreachable", Severity::kWarning,
    "An instrumented process could not write where `collect` looks for profiles.",
    "It has another root folder or a private /tmp, or its user may not write there.",
    "With --inbox, name a folder that every process can reach by the same path."};
inline constexpr Rule kInboxDisturbed{
    "inbox-disturbed", Severity::kWarning,
    "A profile was deleted before it was counted, or a link, pipe or folder stood in its place.",
    "The command, or something that cleans temporary folders, changed the inbox.",
    "Leave the folder of LLVM_PROFILE_FILE alone, or choose another with --inbox."};

inline constexpr const Rule* kCollectRules[] = {&kCollectFolder,    &kStillRunning,
                                                &kNoProfiles,       &kSharedPid,
                                                &kInboxUnreachable, &kInboxDisturbed};

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_RULES_H_
