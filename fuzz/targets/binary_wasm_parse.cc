// Property: any bytes give a wasm module or object, or a finding.
// A valid file gives the sections, segments and symbols that it was made from, and a known damage
// draws its finding.

#include "fuzz/objects/object_files.h"

namespace profvet::fuzz::binary_wasm_parse {

const Registration kTarget(ObjectFormatTarget<MakeWasm>("binary_wasm_parse",
                                                        "lib/program/wasm_file"));

}  // namespace profvet::fuzz::binary_wasm_parse
