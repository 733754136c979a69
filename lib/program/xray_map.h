// The XRay instrumentation map of a program: which function each id in a log stands for.

#ifndef PROFVET_PROGRAM_XRAY_MAP_H_
#define PROFVET_PROGRAM_XRAY_MAP_H_

#include <string>
#include <vector>

#include "program/object_file.h"

namespace profvet::program {

// The address of function 1, 2 and so on. Ids are not stored: they rise by one wherever the
// function changes from one sled to the next. `sleds` is the section xray_instr_map, loaded at
// `address`.
Result<std::vector<uint64_t>> DecodeXrayMap(Bytes sleds, uint64_t address, uint32_t pointer_size,
                                            std::endian order);
// The same from a linked program. Fails if it has no map.
Result<std::vector<uint64_t>> ReadXrayMap(const ObjectFile& file);

// The function symbol at each address, from the file or its separate debug file; empty where there
// is none.
Result<std::vector<std::string>> FunctionSymbolsAt(const ObjectFile& file,
                                                   const std::vector<uint64_t>& addresses);
// "file.cc:19:3" for each address; empty where the debug information does not say.
Result<std::vector<std::string>> SourceLocationsAt(const ObjectFile& file,
                                                   const std::vector<uint64_t>& addresses);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_XRAY_MAP_H_
