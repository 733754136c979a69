// The module, the environment and the things to count that one input of `runtime_calls` chooses.

#ifndef PROFVET_FUZZ_LOADED_SETTING_H_
#define PROFVET_FUZZ_LOADED_SETTING_H_

#include <array>
#include <string>

#include "fuzz/loaded/loaded_module.h"
#include "fuzz/runtime/made_module.h"

namespace profvet::fuzz::runtime_calls {

// Only a few things are ever counted, the cells: a counter of each function, a bit of the first
// three, and a value at one site of four.
inline constexpr size_t kFunctions = 8, kFirstBit = 8, kFirstValue = 11, kCells = 15;
using Cells = std::array<uint64_t, kCells>;
struct CellPlace {
  size_t function = 0, index = 0;  // Of the counter, the bit or the site.
  uint32_t kind = 0;
  uint64_t target = 0;
};

// What stays the same for all loads and processes of a run.
struct Setting {
  Bytes image;
  ModuleShape shape;
  std::array<CellPlace, kCells> places;
  std::string root, odd_text, odd_text_in_log, logged_function;
  bool sandbox = false, verbose = false, logs = false, can_map = false;
  uint32_t site_limit = 0;  // 0 for the default.
  // What prctl says of seccomp. Below 0, it is an error.
  int filter_mode = 0, no_new_privileges = 0;
  bool is_old_system = false;  // It lacks the calls that the runtime can do without.
  bool start_is_recorded = false;
  Cells* ever_counted = nullptr;  // In shared memory: not 0 if any process has counted the cell.
};

// Also sets this process's environment, and makes `root` its working folder.
Setting EnterSetting(Random& random, const std::string& root);

// Fits the functions into the module's sections, and places the cells in them.
void ChooseShape(const LoadedModule& module, Random& random, Setting& setting);

// Sizes up to 8 and powers of two are kept. Others stand for the range that they lie in.
uint64_t PlainBucket(uint64_t size);

}  // namespace profvet::fuzz::runtime_calls

#endif  // PROFVET_FUZZ_LOADED_SETTING_H_
