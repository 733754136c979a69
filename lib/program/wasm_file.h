// WebAssembly modules and objects. Their sections are the custom sections and the data segments.

#ifndef PROFVET_PROGRAM_WASM_FILE_H_
#define PROFVET_PROGRAM_WASM_FILE_H_

#include "program/object_file.h"

namespace profvet::program {

Result<Objects> OpenWasm(ObjectSource source);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_WASM_FILE_H_
