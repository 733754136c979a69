// From version 2.36 on, glibc calls fork handlers without a lock. So one thread's dlclose can unmap
// a handler that another thread's fork is about to call, and no code in the library can prevent it.
//
// Libraries therefore register nothing with glibc. The first to start copies a few instructions,
// the relay, to a page that is never unmapped, and registers those. The relay calls the handlers in
// a list, under a mutex that a library also takes to leave the list.
//
//   page 0, executable: the relay      page 1: RelayState --> ListedHandlers --> ListedHandlers
//                                                             (in one library)   (in another)

#include "runtime/fork_handlers.h"

#include <pthread.h>
#include <stddef.h>

#include "runtime/core/sandbox.h"
#include "runtime/core/text.h"
#include "runtime/pages.h"
#include "runtime/self.h"

#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__GLIBC__)

// Weak, since the archive is also linked with musl, which never unmaps a library.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] int __register_atfork(void (*before)(),
                                                                void (*in_parent)(),
                                                                void (*in_child)(), void* owner);
[[gnu::weak, gnu::visibility("default")]] char* bindtextdomain(const char* name,
                                                               const char* folder) noexcept;
[[gnu::visibility("hidden")]] extern const char profvet_relay_before[], profvet_relay_in_child[],
    profvet_relay_end[];
}
// NOLINTEND(bugprone-reserved-identifier)

// The offsets are those of RelayState and ListedHandlers, below.
#if defined(__x86_64__)
asm(R"(
  .pushsection .rodata
profvet_relay_before:
  .set .Lrelay_state, profvet_relay_before + 4096
  endbr64
  push %rbx
  lea .Lrelay_state(%rip), %rdi
  call *.Lrelay_state+80(%rip)      # lock(&mutex)
  mov .Lrelay_state+96(%rip), %rbx
  jmp 2f
1:call *8(%rbx)                     # before()
  mov (%rbx), %rbx
2:test %rbx, %rbx
  jnz 1b
  pop %rbx
  lea .Lrelay_state(%rip), %rdi
  jmp *.Lrelay_state+88(%rip)       # unlock(&mutex)
profvet_relay_in_child:
  endbr64
  push %rbx
  lea .Lrelay_state(%rip), %rdi
  lea 40(%rdi), %rsi
  mov $40, %ecx
  rep movsb                         # mutex = unlocked_mutex
  mov .Lrelay_state+96(%rip), %rbx
  jmp 2f
1:call *16(%rbx)                    # in_child()
  mov (%rbx), %rbx
2:test %rbx, %rbx
  jnz 1b
  pop %rbx
  ret
profvet_relay_end:
  .popsection
)");
#else
asm(R"(
  .pushsection .rodata
  .balign 4
profvet_relay_before:
  .set .Lrelay_state, profvet_relay_before + 65536
  stp x29, x30, [sp, -32]!
  stp x19, x20, [sp, 16]
  adr x20, .Lrelay_state
  mov x0, x20
  ldr x16, [x20, 96]
  blr x16                           // lock(&mutex)
  ldr x19, [x20, 112]
  b 2f
1:ldr x16, [x19, 8]
  blr x16                           // before()
  ldr x19, [x19]
2:cbnz x19, 1b
  mov x0, x20
  ldr x16, [x20, 104]
  ldp x19, x20, [sp, 16]
  ldp x29, x30, [sp], 32
  br x16                            // unlock(&mutex)
profvet_relay_in_child:
  stp x19, x30, [sp, -16]!
  adr x0, .Lrelay_state
  ldp q0, q1, [x0, 48]
  ldr q2, [x0, 80]
  stp q0, q1, [x0]
  str q2, [x0, 32]                  // mutex = unlocked_mutex
  ldr x19, [x0, 112]
  b 2f
1:ldr x16, [x19, 16]
  blr x16                           // in_child()
  ldr x19, [x19]
2:cbnz x19, 1b
  ldp x19, x30, [sp], 16
  ret
profvet_relay_end:
  .popsection
)");
#endif

namespace profvet::runtime {
namespace {

// Libraries of different releases meet in these two types. A change needs a new kRelayName.
struct ListedHandlers {
  ListedHandlers* next;
  void (*before)();
  void (*in_child)();
};

struct RelayState {
  // Recursive, since a signal handler may fork or exit while its thread is in the relay.
  pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  pthread_mutex_t unlocked_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  int (*lock)(pthread_mutex_t*) = pthread_mutex_lock;
  int (*unlock)(pthread_mutex_t*) = pthread_mutex_unlock;
  ListedHandlers* first = nullptr;
};
#if defined(__x86_64__)
static_assert(offsetof(RelayState, lock) == 80 && offsetof(RelayState, first) == 96);
#else
static_assert(offsetof(RelayState, lock) == 96 && offsetof(RelayState, first) == 112);
#endif

// Later libraries find the relay by this name, as the folder of a message catalogue that nobody
// opens. That table of libc's outlives any library. Unlike the environment, it is safe to change
// while other threads run, and is not passed on through exec.
constexpr char kRelayName[] = "profvet-fork-relay-1";
constexpr size_t kRelayPage = PROFVET_LARGEST_PAGE;

RelayState* relay = nullptr;
ListedHandlers own_handlers;

RelayState* FindRelay() {
  const char* address = bindtextdomain(kRelayName, nullptr);
  if (address == nullptr || *address != '@') return nullptr;
  return reinterpret_cast<RelayState*>(ReadNumber(++address));
}

// The loader runs one constructor at a time, so no two libraries do this at once.
RelayState* MakeRelay() {
  Region pages = InSandbox() ? Region() : MapZeros(2 * kRelayPage);
  if (pages.empty()) return nullptr;
  const uint64_t start = AddressOf(profvet_relay_before);
  Copy(pages.data(), View(profvet_relay_before, AddressOf(profvet_relay_end) - start));
  auto* state = reinterpret_cast<RelayState*>(&pages[kRelayPage]);
  *state = {};
  const auto copy_of = [&](const char* label) {
    return reinterpret_cast<void (*)()>(&pages[AddressOf(label) - start]);
  };
  // Linux brings the instruction cache up to date when a page first becomes executable.
  if (mprotect(pages.data(), kRelayPage, PROT_READ | PROT_EXEC) != 0 ||
      __register_atfork(copy_of(profvet_relay_before), nullptr, copy_of(profvet_relay_in_child),
                        nullptr) != 0) {
    Unmap(pages);
    return nullptr;
  }
  char address[24];
  Text(address) << "@" << AddressOf(state);
  bindtextdomain(kRelayName, address);
  return state;
}

bool JoinRelay(void (*before)(), void (*in_child)()) {
  if (ThisModule().is_executable || __register_atfork == nullptr || bindtextdomain == nullptr) {
    return false;
  }
  relay = FindRelay();
  if (relay == nullptr) relay = MakeRelay();
  if (relay == nullptr) return false;
  pthread_mutex_lock(&relay->mutex);
  own_handlers = {relay->first, before, in_child};
  __atomic_store_n(&relay->first, &own_handlers, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&relay->mutex);
  return true;
}

}  // namespace

void RemoveForkHandlers() {
  if (relay == nullptr) return;
  pthread_mutex_lock(&relay->mutex);
  ListedHandlers** link = &relay->first;
  while (*link != &own_handlers) link = &(*link)->next;
  *link = own_handlers.next;
  pthread_mutex_unlock(&relay->mutex);
  relay = nullptr;
}

#else

namespace profvet::runtime {

static bool JoinRelay(void (*)(), void (*)()) { return false; }
void RemoveForkHandlers() {}

#endif

void AddForkHandlers(void (*before)(), void (*in_child)()) {
  if (!JoinRelay(before, in_child)) pthread_atfork(before, nullptr, in_child);
}

}  // namespace profvet::runtime
