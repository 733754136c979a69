// Property: for any events, clocks, CPUs, buffer sizes, thread exits and re-initialisations, the
// logger writes a valid log that decodes to what a plain model holds.

#include "fuzz/fdr/logger_driver.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::xray_logger {
namespace {

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  RaceLoggerAgainstModel(random, [](Bytes /*log*/) {});
}

const Registration kTarget({
    .name = "xray_logger",
    .covers = "lib/fdr/(buffer_queue|record_writer|recorder|ring|thread_log)",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::xray_logger
