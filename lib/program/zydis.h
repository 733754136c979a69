// The functions of Zydis that decode x86-64 code.

#ifndef PROFVET_PROGRAM_ZYDIS_H_
#define PROFVET_PROGRAM_ZYDIS_H_

#include <Zydis/Decoder.h>
#include <Zydis/Zydis.h>

#include "base/status.h"

namespace profvet::program {

struct ZydisFunctions {
  decltype(&ZydisDecoderInit) init = nullptr;
  decltype(&ZydisDecoderEnableMode) enable_mode = nullptr;
  decltype(&ZydisDecoderDecodeInstruction) decode = nullptr;
};

// zydis.cc loads the shared library. The static program cannot load one, so it has Zydis linked
// in, and debugtools/static/zydis.cc in place of that file.
Result<ZydisFunctions> FindZydis();

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_ZYDIS_H_
