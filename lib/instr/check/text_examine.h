// Checking and salvaging a text profile.

#ifndef PROFVET_INSTR_CHECK_TEXT_EXAMINE_H_
#define PROFVET_INSTR_CHECK_TEXT_EXAMINE_H_

#include "instr/check/examination.h"

namespace profvet::check {

Examination ExamineText(Bytes file, const ProfileSink& recovered = {});

// Each ends after a blank line, or with the file. Writers put one record in each, with its values.
std::vector<Extent> SplitParagraphs(Bytes file);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_TEXT_EXAMINE_H_
