// synthesize_raw FUNCTIONS FILE...: writes the raw profiles of as many runs of one imaginary
// program.

#include <cstdio>

#include "base/lines.h"
#include "bench/synthesize/program.h"
#include "instr/io/raw_writer.h"
#include "os/output_file.h"

namespace profvet::bench {
namespace {

Status WriteRun(uint64_t functions, uint32_t run, const char* path) {
  ASSIGN_OR_RETURN(const std::string file,
                   instr::WriteRaw(SyntheticRun(functions, run),
                                   {.compress_names = true, .load_address = run << 16}));
  return WriteFile(path, file);
}

}  // namespace
}  // namespace profvet::bench

int main(int argc, char** argv) {
  const auto functions = profvet::ParseDecimal(argc > 2 ? argv[1] : "");
  if (!functions) {
    fputs("usage: synthesize_raw FUNCTIONS FILE...\n", stderr);
    return 2;
  }
  for (int i = 2; i < argc; ++i) {
    const profvet::Status status = profvet::bench::WriteRun(*functions, i, argv[i]);
    if (status.ok()) continue;
    fprintf(stderr, "%s\n", Describe(status.finding()).c_str());
    return 1;
  }
  return 0;
}
