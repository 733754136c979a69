// ELF notes, and the build IDs among them.

#ifndef PROFVET_RUNTIME_CORE_NOTES_H_
#define PROFVET_RUNTIME_CORE_NOTES_H_

#include "runtime/core/memory.h"

namespace profvet::runtime {

struct Note {
  uint32_t type = 0;
  View owner;  // With its terminating zero.
  View content;

  bool Is(const char* name, uint32_t wanted_type) const {
    return type == wanted_type && owner.size() == strlen(name) + 1 && Equal(name, owner);
  }
};

class NoteWalker {
 public:
  // `alignment` is the segment's p_align. Notes are padded to 8 bytes if it is 8, else to 4.
  NoteWalker(View segment, uint64_t alignment) : rest_(segment), unit_(alignment == 8 ? 8 : 4) {}

  // False at the end, or at a note that does not fit in the segment.
  bool Next(Note& note);

 private:
  View rest_;
  uint64_t unit_;
};

// Writes the segment's build IDs to `out` as a raw profile holds them, and returns their size.
// One that does not fit is left out.
size_t CopyBuildIds(View segment, uint64_t alignment, Region out);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_NOTES_H_
