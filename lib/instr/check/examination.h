// What is known about one instrumentation profile once it has been checked.

#ifndef PROFVET_INSTR_CHECK_EXAMINATION_H_
#define PROFVET_INSTR_CHECK_EXAMINATION_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/finding.h"
#include "instr/io/profile.h"

namespace profvet::check {

struct ExaminedLayout;

inline constexpr size_t kFindingsPerFileAndRule = 100;

// What salvage keeps of a file and what it cannot. Counts are sums of counters; they are floating
// point because only their ratios matter.
struct Retention {
  uint64_t records_kept = 0;
  uint64_t records_lost = 0;
  double counts_kept = 0;
  double counts_lost = 0;        // Readable, but in records that had to go.
  double counts_estimated = 0;   // Overwritten counters, each at the file's largest believed count.
  bool records_unknown = false;  // More records are lost, but not even their number is known.
  bool counts_unknown = false;   // Some counters are gone, and could have held anything.
  bool extras_lost = false;      // Value data, bitmaps, traces or binary IDs.
  std::vector<std::string> details;

  // Adds a detail, unless it is there already.
  void Mention(std::string detail);
  // Charges `suspects` overwritten counters among `counters` readable ones.
  void ChargeSuspects(size_t suspects, size_t counters, uint64_t largest_believed);
};

struct Examination {
  Findings findings{kFindingsPerFileAndRule};
  Retention retention;
  // False if the ordinary reader gives just what salvage would.
  bool needs_salvage = false;
  std::vector<uint64_t> flags;  // Of each profile in the file.
  bool is_raw = false;
  std::vector<uint64_t> version_words;  // Of the readable raw headers.
  // Of the undamaged profiles in a raw file.
  std::vector<std::shared_ptr<const ExaminedLayout>> layouts;
  uint64_t fingerprint = 0;     // Equal for files with equal content. Valid within this process.
  bool random_address = false;  // The file holds an address that differs from run to run.
};

// Gets what can be proved of each profile in a file. May be empty, to save decoding.
using ProfileSink = std::function<void(instr::Profile)>;

bool HasError(const Findings& findings);

// `finding`, about that function.
Finding About(absl::string_view function, Finding finding);

// The run of zero bytes that holds byte `offset`; empty if that is not zero.
Extent ZeroRunAt(Bytes file, uint64_t offset);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_EXAMINATION_H_
