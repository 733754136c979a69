/* Measures how much stack a function takes when a signal handler calls it. */

#include <signal.h>
#include <stddef.h>
#include <string.h>

static unsigned char signal_stack[1 << 16];
static void (*measured)(void);
static unsigned char* handler_frame;

static void call_measured(int signal) {
  (void)signal;
  handler_frame = (unsigned char*)__builtin_frame_address(0);
  measured();
}

static size_t stack_use_of(void (*function)(void)) {
  memset(signal_stack, 0xa5, sizeof signal_stack);
  const stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
  struct sigaction action;
  memset(&action, 0, sizeof action);
  action.sa_handler = call_measured;
  action.sa_flags = SA_ONSTACK;
  sigaltstack(&stack, NULL);
  sigaction(SIGUSR1, &action, NULL);
  measured = function;
  raise(SIGUSR1);
  const unsigned char* lowest = signal_stack;
  while (*lowest == 0xa5) lowest++;
  return handler_frame - lowest;
}
