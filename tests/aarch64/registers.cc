// Fills the registers, calls XRay's trampolines as sleds do, and prints those that have changed.

#include <stdint.h>
#include <stdio.h>

struct Registers {
  uint64_t x[10];  // x9 to x18.
  uint64_t q[64];
  uint64_t flags;
  uint64_t unused;
};

// The payload is large, so that copying it takes vector registers.
extern "C" void CallWith(Registers* registers, const char* payload, uint64_t size, void (*call)());
extern "C" void __xray_CustomEvent();
extern "C" void __xray_FunctionTailExit();

asm(R"(
  .macro each op
  \op x9, x10, [x19, 0]
  \op x11, x12, [x19, 16]
  \op x13, x14, [x19, 32]
  \op x15, x16, [x19, 48]
  \op x17, x18, [x19, 64]
  .endm
  .macro vectors op
  .irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \op q\n, [x19, 80 + 16 * \n]
  .endr
  .endm
  .text
CallWith:
  stp x19, x30, [sp, -80]!
  stp d8, d9, [sp, 16]
  stp d10, d11, [sp, 32]
  stp d12, d13, [sp, 48]
  stp d14, d15, [sp, 64]
  mov x19, x0
  ldr x0, [x19, 592]
  msr nzcv, x0
  each ldp
  vectors ldr
  mov x0, x1
  mov x1, x2
  blr x3
  b 1f                              // A function's trampoline returns 12 bytes further on.
  nop
  nop
1:each stp
  vectors str
  mrs x0, nzcv
  str x0, [x19, 592]
  ldp d8, d9, [sp, 16]
  ldp d10, d11, [sp, 32]
  ldp d12, d13, [sp, 48]
  ldp d14, d15, [sp, 64]
  ldp x19, x30, [sp], 80
  ret
)");

[[clang::xray_always_instrument]] int main() {
  static const char payload[300] = "payload";
  Registers before = {.flags = 0xb0000000};
  for (int i = 0; i < 10; ++i) before.x[i] = 100 + i;
  for (int i = 0; i < 64; ++i) before.q[i] = 200 + i;
  int changed = 0;
  // Enough rounds for each kind of event to meet the end of a buffer.
  for (int round = 0; round < 300; ++round) {
    const bool is_event = round < 10;
    Registers after = before;
    CallWith(&after, payload, sizeof payload,
             is_event ? __xray_CustomEvent : __xray_FunctionTailExit);
    for (int i = 0; i < (is_event ? 10 : 7); ++i) {
      if (after.x[i] != before.x[i]) changed += printf("x%d ", 9 + i);
    }
    for (int i = 0; is_event && i < 64; ++i) {
      if (after.q[i] != before.q[i]) changed += printf("q%d ", i / 2);
    }
    if (is_event && after.flags != before.flags) changed += printf("flags ");
    if (changed > 0) return 1;
  }
  puts("all survive");
}
