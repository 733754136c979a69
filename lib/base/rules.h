// Rules that apply to files of any format.

#ifndef PROFVET_BASE_RULES_H_
#define PROFVET_BASE_RULES_H_

#include "base/finding.h"

namespace profvet {

inline constexpr Rule kUsage{"usage", Severity::kError,
                             "The command line or a list of inputs cannot be understood.", "",
                             "Run the command with --help."};
inline constexpr Rule kIoError{"io-error", Severity::kError, "A file could not be read or written.",
                               "", ""};
inline constexpr Rule kOutOfResources{
    "out-of-resources", Severity::kError,
    "profvet ran short of memory, file descriptors or processes. No input is at fault.",
    "A ulimit or a container's limit is too low for this job.",
    "Raise the limit (see `ulimit -a`), or use fewer threads with -j."};
inline constexpr Rule kSkippedEntry{
    "skipped-entry", Severity::kWarning,
    "Something below an input folder is neither a file nor a further folder, and was left out.", "",
    "Mend or remove it. A pipe is read only if it is named as an input itself."};
inline constexpr Rule kUnreadableFolder{
    "unreadable-folder", Severity::kWarning,
    "Part of an input folder could not be listed, so any profiles in it were left out.",
    "It belongs to another user, such as root in a container.",
    "Give this user the right to read it, or move it out of the input folder."};
inline constexpr Rule kRepeatedFolder{
    "repeated-folder", Severity::kWarning,
    "A folder is reached in more than one way, and its files count once for each, as with LLVM.",
    "A link such as `latest` leads to a folder that is an input already.",
    "Remove the link, or name only the folders that should count."};
inline constexpr Rule kEmptyFile{
    "empty-file", Severity::kWarning, "The file has no bytes.",
    "The process created its file, then was killed, called _exit or exec, changed user, or ran out "
    "of disk.",
    "Run the program under `profvet audit` to see which process lost its counts."};
inline constexpr Rule kUnknownFormat{
    "unknown-format", Severity::kError, "The file is not in a format that this command reads.",
    "Another kind of file is among the inputs, or the start of the file was overwritten.",
    "Leave the file out, or look at it with `profvet explain`."};
inline constexpr Rule kUnsupported{
    "unsupported", Severity::kError,
    "The file or option is recognised, but profvet does not support it.", "",
    "Use the tool of the LLVM release that made the file."};
inline constexpr Rule kTruncated{
    "truncated", Severity::kError, "The file ends before its content does.",
    "The writer was killed or ran out of disk, or the file was copied while it was being written.",
    "`profvet salvage` recovers what the file still holds."};
inline constexpr Rule kMalformed{
    "malformed", Severity::kError, "A field holds a value that the format does not allow.",
    "The file is damaged, or its writer uses a layout that profvet does not know.",
    "`profvet explain` shows the field; `profvet salvage` recovers the rest."};
inline constexpr Rule kBadText{"bad-text", Severity::kError,
                               "A line of a text file does not follow its format.", "",
                               "Correct the line."};
inline constexpr Rule kLimitExceeded{
    "limit-exceeded", Severity::kError, "The input is past one of profvet's stated limits.",
    "The limits are far above real profiles, so the file is most likely damaged.",
    "See docs/limits.md."};

inline constexpr const Rule* kBaseRules[] = {
    &kUsage,          &kIoError,   &kOutOfResources, &kSkippedEntry, &kUnreadableFolder,
    &kRepeatedFolder, &kEmptyFile, &kUnknownFormat,  &kUnsupported,  &kTruncated,
    &kMalformed,      &kBadText,   &kLimitExceeded,
};

}  // namespace profvet

#endif  // PROFVET_BASE_RULES_H_
