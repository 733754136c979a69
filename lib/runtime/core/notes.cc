#include "runtime/core/notes.h"

#include <elf.h>

namespace profvet::runtime {

bool NoteWalker::Next(Note& note) {
  if (rest_.size() < sizeof(Elf64_Nhdr)) return false;
  const auto header = Load<Elf64_Nhdr>(rest_.data());
  const uint64_t content = RoundUp(sizeof header + header.n_namesz, unit_);
  const uint64_t end = content + header.n_descsz;
  if (end > rest_.size()) return false;
  note = {header.n_type, rest_.subspan(sizeof header, header.n_namesz),
          rest_.subspan(content, header.n_descsz)};
  // The last note's padding may lie outside the segment.
  const uint64_t next = RoundUp(end, unit_);
  rest_ = next < rest_.size() ? rest_.subspan(next) : View();
  return true;
}

size_t CopyBuildIds(View segment, uint64_t alignment, Region out) {
  size_t size = 0;
  NoteWalker walker(segment, alignment);
  for (Note note; walker.Next(note);) {
    if (!note.Is(ELF_NOTE_GNU, NT_GNU_BUILD_ID) || note.content.empty()) continue;
    const size_t entry = 8 + RoundUp(note.content.size(), 8);
    if (entry > out.size() - size) continue;
    memset(&out[size], 0, entry);
    Store<uint64_t>(&out[size], note.content.size());
    Copy(&out[size + 8], note.content);
    size += entry;
  }
  return size;
}

}  // namespace profvet::runtime
