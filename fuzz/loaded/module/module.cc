// A shared object with blank profile sections for eight functions, which the fuzzer fills in. The
// runtime exports nothing, so its functions are listed here.

#include "spy.h"

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
// clang-format off
#define RANGE(F, name) F(begin_##name) F(end_##name)
#define FUNCTIONS(F) \
  F(write_file) F(dump) F(set_dumped) F(reset_counters) F(set_filename) F(set_file_object) \
  F(get_filename) F(get_path_prefix) F(set_dir_mode) F(get_dir_mode) F(recursive_mkdir) \
  F(get_size_for_buffer) F(write_buffer) F(check_compatibility) F(merge_from_buffer) \
  F(get_size_for_buffer_internal) F(write_buffer_internal) F(get_padding_sizes_for_counters) \
  F(instrument_target) F(instrument_target_value) F(instrument_memop) F(set_timestamp) \
  F(get_magic) F(get_version) F(is_continuous_mode_enabled) F(counter_entry_size) F(iterate_data) \
  F(get_num_data) F(get_data_size) F(get_num_counters) F(get_counters_size) F(get_num_vtable) \
  F(get_name_size) RANGE(F, data) RANGE(F, counters) RANGE(F, bitmap) RANGE(F, names) \
  RANGE(F, vtables) RANGE(F, vtabnames) F(get_num_padding_bytes) F(set_num_value_sites) \
  F(enable_continuous_mode) F(disable_continuous_mode) F(register_write_file_atexit) \
  F(initialize_file)
// clang-format on
#define DECLARE(name) void __llvm_profile_##name();
#define FUNCTION(name) {#name, reinterpret_cast<void*>(__llvm_profile_##name)},
#define SECTION(name, size) \
  [[gnu::section("__llvm_prf_" #name), gnu::aligned(8), gnu::used]] static char name[size]
#define OBJECT(name, object) {name, static_cast<void*>(&object), sizeof object}

extern "C" {
FUNCTIONS(DECLARE)
void profvet_write_profile();
void __llvm_write_binary_ids();
void __llvm_get_function_addr();
void __llvm_orderfile_dump();
uint64_t __llvm_profile_raw_version = RAW;
char __llvm_profile_filename[200];
#ifdef RELOCATED
intptr_t __llvm_profile_counter_bias, __llvm_profile_bitmap_bias;
#endif
}

SECTION(data, 8 * (RAW < 9 ? 48 : RAW < 11 ? 64 : 72));
SECTION(cnts, COUNTER_BYTES);
SECTION(names, 25);
SECTION(vnds, 240);
#if RAW >= 9
SECTION(bits, 11);
#endif
#if RAW >= 10
SECTION(vtab, 2 * 24);
SECTION(vns, 13);
#endif

extern "C" [[gnu::visibility("default")]] void FillModule() {
  const profvet::fuzz::ModuleSymbol symbols[] = {
      FUNCTIONS(FUNCTION){"write_profile", reinterpret_cast<void*>(profvet_write_profile)},
      {"write_binary_ids", reinterpret_cast<void*>(__llvm_write_binary_ids)},
      {"get_function_addr", reinterpret_cast<void*>(__llvm_get_function_addr)},
      {"orderfile_dump", reinterpret_cast<void*>(__llvm_orderfile_dump)},
      OBJECT("spy", spy),
      OBJECT("version", __llvm_profile_raw_version),
      OBJECT("filename", __llvm_profile_filename),
#ifdef RELOCATED
      OBJECT("counter_bias", __llvm_profile_counter_bias),
      OBJECT("bitmap_bias", __llvm_profile_bitmap_bias),
#endif
      OBJECT("data", data),
      OBJECT("counters", cnts),
      OBJECT("names", names),
#if RAW >= 9
      OBJECT("bitmap", bits),
#endif
#if RAW >= 10
      OBJECT("vtables", vtab),
      OBJECT("vtabnames", vns),
#endif
      {}};
  Introduce(symbols);
}

[[gnu::destructor(101)]] static void CountLate() { hook(nullptr); }
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
