#include "runtime/siblings.h"

#include <link.h>
#include <sys/auxv.h>

#include "runtime/core/notes.h"
#include "runtime/self.h"

// The section's name is format::kOwnRuntimeSection. The content is the distance to the link, which
// needs no relocation at load time.
asm(".pushsection .profvet_runtime,\"a\",%note\n"
    ".balign 4\n"
    ".long 8, 4, 1\n"
    ".asciz \"profvet\"\n"
    ".long profvet_module_link - .\n"
    ".popsection\n");

namespace profvet::runtime {
namespace {

const ModuleLink* LinkOf(const dl_phdr_info& module) {
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* start = reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr);
    NoteWalker walker(View(start, segment.p_memsz), segment.p_align);
    for (Note note; walker.Next(note);) {
      if (!note.Is("profvet", 1) || note.content.size() != 4) continue;
      return reinterpret_cast<const ModuleLink*>(AddressOf(note.content.data()) +
                                                 Load<int32_t>(note.content.data()));
    }
  }
  return nullptr;
}

}  // namespace

ModuleLink ExecutableLink() {
  if (ThisModule().is_executable) return profvet_module_link;
  dl_phdr_info executable = {.dlpi_phdr = reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR)),
                             .dlpi_phnum = static_cast<Elf64_Half>(getauxval(AT_PHNUM))};
  for (const Elf64_Phdr& segment : std::span(executable.dlpi_phdr, executable.dlpi_phnum)) {
    if (segment.p_type != PT_PHDR) continue;
    executable.dlpi_addr = AddressOf(executable.dlpi_phdr) - segment.p_vaddr;
    if (const ModuleLink* link = LinkOf(executable)) return *link;
  }
  return {};
}

void WriteLateCountsOfAllModules() {
  const auto write = [](dl_phdr_info* module, size_t, void*) {
    const ModuleLink* link = LinkOf(*module);
    if (link != nullptr && link != &profvet_module_link) link->write_late_counts();
    return 0;
  };
  dl_iterate_phdr(write, nullptr);
  profvet_module_link.write_late_counts();
}

}  // namespace profvet::runtime
