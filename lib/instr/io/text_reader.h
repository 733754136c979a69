// Reading the text form of instrumentation profiles.

#ifndef PROFVET_INSTR_IO_TEXT_READER_H_
#define PROFVET_INSTR_IO_TEXT_READER_H_

#include "base/bytes.h"
#include "base/status.h"
#include "instr/io/profile.h"

namespace profvet::instr {

// How text spells a call target or vtable whose name is unknown.
inline constexpr absl::string_view kUnknownTarget = "** External Symbol **";

Result<Profile> ReadText(Bytes file);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_TEXT_READER_H_
