// Finds the buffers of a log whose header has been read. Used by OpenLog.

#ifndef PROFVET_XRAY_IO_INDEX_H_
#define PROFVET_XRAY_IO_INDEX_H_

#include "xray/io/log.h"

namespace profvet::xray {

// These fail only if the file cannot be read.
Status IndexFdrLog(Log& log, Findings& findings);
Status IndexBasicLog(Log& log, Findings& findings);
Status IndexRing(Log& log, uint32_t slots, Findings& findings);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_INDEX_H_
