#include "fdr/sleds.h"

#if defined(__aarch64__)

// The trampolines save x0 to x8 and q0 to q7. That is too little before a tail call, whose target
// can be in any scratch register, and far too little for an event, whose sled is in the middle of
// code that expects every register and the flags to survive.
asm(R"(
  .macro profvet_scratch_registers op
  \op x9, x10, [sp, 16]
  \op x11, x12, [sp, 32]
  \op x13, x14, [sp, 48]
  \op x15, x18, [sp, 64]
  .endm

  .macro profvet_other_registers op
  \op x16, x17, [sp, 80]
  \op q8, q9, [sp, 112]
  \op q10, q11, [sp, 144]
  \op q12, q13, [sp, 176]
  \op q14, q15, [sp, 208]
  \op q16, q17, [sp, 240]
  \op q18, q19, [sp, 272]
  \op q20, q21, [sp, 304]
  \op q22, q23, [sp, 336]
  \op q24, q25, [sp, 368]
  \op q26, q27, [sp, 400]
  \op q28, q29, [sp, 432]
  \op q30, q31, [sp, 464]
  .endm

  .macro profvet_saving handler, is_event, frame
  .globl \handler\()_saving
  .hidden \handler\()_saving
  .type \handler\()_saving, %function
\handler\()_saving:
  .cfi_startproc
  hint 34                           // bti c
  stp x29, x30, [sp, -\frame]!
  .cfi_def_cfa_offset \frame
  .cfi_offset x29, -\frame
  .cfi_offset x30, 8 - \frame
  mov x29, sp
  profvet_scratch_registers stp
  .if \is_event
  profvet_other_registers stp
  mrs x9, nzcv
  str x9, [sp, 96]
  .endif
  bl \handler
  .if \is_event
  ldr x9, [sp, 96]
  msr nzcv, x9
  profvet_other_registers ldp
  .endif
  profvet_scratch_registers ldp
  ldp x29, x30, [sp], \frame
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  ret
  .cfi_endproc
  .size \handler\()_saving, . - \handler\()_saving
  .endm

  .pushsection .text
  .balign 4
  profvet_saving profvet_fdr_function, 0, 80
  profvet_saving profvet_fdr_entry_with_argument, 0, 80
  profvet_saving profvet_fdr_custom_event, 1, 496
  profvet_saving profvet_fdr_typed_event, 1, 496
  .popsection
)");

extern "C" {
decltype(profvet::fdr::HandleFunction) profvet_fdr_function_saving;
decltype(profvet::fdr::HandleEntryWithArgument) profvet_fdr_entry_with_argument_saving;
decltype(profvet::fdr::HandleCustomEvent) profvet_fdr_custom_event_saving;
decltype(profvet::fdr::HandleTypedEvent) profvet_fdr_typed_event_saving;
}

constinit const profvet::fdr::SledTargets profvet::fdr::kSledTargets = {
    profvet_fdr_function_saving, profvet_fdr_entry_with_argument_saving,
    profvet_fdr_custom_event_saving, profvet_fdr_typed_event_saving};

#else

constinit const profvet::fdr::SledTargets profvet::fdr::kSledTargets = {
    HandleFunction, HandleEntryWithArgument, HandleCustomEvent, HandleTypedEvent};

#endif
