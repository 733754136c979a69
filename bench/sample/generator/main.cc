// sample_workload CONTEXTS NUMBER ENCODING OUTPUT: writes one recording.

#include <cstdio>

#include "base/lines.h"
#include "base/rules.h"
#include "bench/sample/workload.h"
#include "os/output_file.h"
#include "sample/io/writer.h"

namespace profvet::sample {
namespace {

Status WriteRecording(const std::vector<std::string>& words) {
  if (words.size() != 4 || (words[2] != "text" && words[2] != "extbinary") ||
      ParseDecimal(words[0]) < 1000 || !ParseDecimal(words[1])) {
    return Finding(
        kUsage,
        "sample_workload CONTEXTS NUMBER text|extbinary OUTPUT, with at least 1000 contexts");
  }
  Findings warnings;
  const Profile profile = Recording(*ParseDecimal(words[0]), *ParseDecimal(words[1]));
  ASSIGN_OR_RETURN(
      const std::string file,
      Write(profile, {words[2] == "text" ? Encoding::kText : Encoding::kExtBinary}, warnings));
  return WriteFile(words[3], file);
}

}  // namespace
}  // namespace profvet::sample

int main(int argc, char** argv) {
  const profvet::Status status = profvet::sample::WriteRecording({argv + 1, argv + argc});
  if (!status.ok()) fprintf(stderr, "%s\n", Describe(status.finding()).c_str());
  return status.ok() ? 0 : 1;
}
