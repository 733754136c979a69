/* Prints what the section queries give, and writes a profile from explicit bounds to argv[1].
 * RAW is the raw version, on which the parameters depend. */

#include <stdint.h>
#include <stdio.h>

typedef const char* Bound;
#define BOUNDS(name) __llvm_profile_begin_##name(), __llvm_profile_end_##name()
#define SECTION(name) Bound BOUNDS(name);
#define SHOW(function, ...)             \
  uint64_t __llvm_profile_##function(); \
  printf(#function " %lu\n", __llvm_profile_##function(__VA_ARGS__))
SECTION(data)
SECTION(counters)
SECTION(bitmap)
SECTION(names)
SECTION(vtables) SECTION(vtabnames) uint8_t __llvm_profile_get_num_padding_bytes(uint64_t);
void __llvm_profile_get_padding_sizes_for_counters();
int __llvm_profile_write_buffer_internal(), __llvm_write_binary_ids();
Bound __llvm_profile_iterate_data(Bound);
void* __llvm_get_function_addr(Bound);

#define BYTES(count) buffer, buffer + count
#if RAW >= 9
#define PARTS BOUNDS(data), BOUNDS(counters), BOUNDS(bitmap), BOUNDS(names)
#define OTHER_PARTS BYTES(0), BYTES(800), BYTES(21), BYTES(145), BYTES(48), BYTES(16)
#else
#define PARTS BOUNDS(data), BOUNDS(counters), BOUNDS(names)
#define OTHER_PARTS BYTES(0), BYTES(800), BYTES(145)
#endif

void work(void) {}

int main(int argc, char** argv) {
  static char buffer[1 << 16];
  void (*volatile call)(void) = work;
  call();
  uint64_t pad[6] = {9, 9, 9, 9, 9, 9};
  SHOW(get_data_size, BOUNDS(data));
  SHOW(get_size_for_buffer_internal, OTHER_PARTS);
#if RAW >= 8
  SHOW(counter_entry_size);
  SHOW(get_num_data, BOUNDS(data));
  SHOW(get_num_counters, BOUNDS(counters));
  SHOW(get_counters_size, BOUNDS(counters));
#endif
#if RAW >= 10
  SHOW(get_num_bitmap_bytes, buffer, buffer + 5);
  SHOW(get_name_size, BOUNDS(names));
  SHOW(get_num_vtable, buffer, buffer + 48);
  SHOW(get_vtable_section_size, buffer, buffer + 48);
  SHOW(get_size_for_buffer_internal, PARTS, BOUNDS(vtables), BOUNDS(vtabnames));
  __llvm_profile_get_padding_sizes_for_counters(64L, 16L, 3L, 9L, 24L, 6L, pad, pad + 1, pad + 2,
                                                pad + 3, pad + 4, pad + 5);
#elif RAW == 9
  SHOW(get_size_for_buffer_internal, PARTS);
  __llvm_profile_get_padding_sizes_for_counters(56L, 16L, 3L, 9L, pad, pad + 1, pad + 2, pad + 3);
#else
  SHOW(get_size_for_buffer_internal, PARTS);
  __llvm_profile_get_padding_sizes_for_counters(48L, 16L, 9L, pad, pad + 1, pad + 2);
#endif
  for (int i = 0; i < 6; i++) printf("%lu ", pad[i]);
  printf("%d %d\n", __llvm_profile_get_num_padding_bytes(13), __llvm_write_binary_ids(NULL));
  for (Bound record = __llvm_profile_begin_data(); record < __llvm_profile_end_data();
       record = __llvm_profile_iterate_data(record)) {
    printf("%d\n", __llvm_get_function_addr(record) == work);
  }
  uint64_t __llvm_profile_get_size_for_buffer(void);
  return __llvm_profile_write_buffer_internal(buffer, PARTS) != 0 ||
         fwrite(buffer, __llvm_profile_get_size_for_buffer(), 1, fopen(argv[1], "w")) != 1;
}
