#include <profvet/runtime.h>
#include <unistd.h>

void Work(void);

int main(void) {
  for (int i = 0; i < 7; i++) Work();
  _exit(profvet_write_profile(NULL, 0) == 0);
}
