// Gives the counters and the bitmap pages of their own, so that continuous mode can map the file
// over them. Each section gets a label and an empty page-aligned piece, which aligns its start.
//
// Linked after the instrumented objects, the piece also aligns the section's end, and the label
// shows where the counters stop. Linked before them, it is the fence that follows the section in
// memory, and keeps the last page free. Linked in between, it does neither; see self.cc.

#include "runtime/pages.h"

#define PROFVET_TEXT(number) #number
#define PROFVET_ALIGN_TO(number) "  .balign " PROFVET_TEXT(number) "\n"

// clang-format off
// "R" keeps a piece through --gc-sections.
asm(".macro profvet_label name\n"
    "  .globl \\name\n"
    "  .hidden \\name\n"
    "\\name:\n"
    ".endm\n"
    ".macro profvet_own_pages section, label, fence\n"
    "  .pushsection \\section,\"awR\",%progbits,unique,1\n"
    "  profvet_label \\label\n"
    "  .section \\section,\"awR\",%progbits,unique,2\n"
    PROFVET_ALIGN_TO(PROFVET_LARGEST_PAGE)
    "  .section \\fence\\()_page,\"awR\",%progbits\n"
    PROFVET_ALIGN_TO(PROFVET_LARGEST_PAGE)
    "  profvet_label \\fence\n"
    "  .quad 0\n"
    "  .popsection\n"
    ".endm\n"
    "profvet_own_pages __llvm_prf_cnts, profvet_counters_mark, profvet_counters_fence\n"
    "profvet_own_pages __llvm_prf_bits, profvet_bitmap_mark, profvet_bitmap_fence\n"
    // For tools, which may have no symbols: the distances to the two labels. lib/program reads it.
    ".pushsection .profvet_marks,\"aR\",%progbits\n"
    ".balign 4\n"
    ".long profvet_counters_mark - ., profvet_bitmap_mark - .\n"
    ".popsection\n");
// clang-format on
