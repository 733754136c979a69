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

inline constexpr const Rule* kCollectRules[] = {&kCollectFolder, &kStillRunning, &kNoProfiles};

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_RULES_H_
