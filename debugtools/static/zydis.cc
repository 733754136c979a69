// Takes the place of lib/program/zydis.cc in the static program.

#include "program/zydis.h"

namespace profvet::program {

Result<ZydisFunctions> FindZydis() {
  return ZydisFunctions{ZydisDecoderInit, ZydisDecoderEnableMode, ZydisDecoderDecodeInstruction};
}

}  // namespace profvet::program
