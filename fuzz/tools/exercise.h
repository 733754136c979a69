// An exercise makes cases of one family of files for a tool, and judges the tool's answers.

#ifndef PROFVET_FUZZ_TOOLS_EXERCISE_H_
#define PROFVET_FUZZ_TOOLS_EXERCISE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/shrink.h"
#include "fuzz/campaign/scratch.h"
#include "fuzz/harness/random.h"

namespace profvet::fuzz {

inline constexpr char kCrash[] = "crash";
inline constexpr char kHang[] = "hang";
inline constexpr char kWrongContent[] = "wrong-content";
inline constexpr char kValidRefused[] = "valid-refused";
inline constexpr char kCorruptAccepted[] = "corrupt-accepted";

struct ToolInput {
  std::string name;
  std::string content;
  uint64_t weight = 1;
};

struct ToolCase {
  std::string activity;
  std::string arguments;  // For sh. If they have the tool write a file, its name is "out".
  std::vector<ToolInput> inputs;
  bool lists_inputs = true;  // The inputs follow the arguments, so any of them can be left out.
  bool judged = true;        // Otherwise only a crash or a hang counts.
  bool damaged = false;
  std::string viewer;  // Arguments with which the tool prints "out", if that is not text.

  bool Has(absl::string_view argument) const;
};

struct ToolAnswer {
  Ending ending;
  std::string output;  // What "out" holds.

  // It failed, or at least warned.
  bool complained() const;
};

// The fields are those of a Defect. Without a kind, nothing is wrong.
struct Verdict {
  std::string kind;
  std::string cause;
  std::string expected;
  std::string observed;
  std::string erratum;
};

class Exercise {
 public:
  virtual ~Exercise() = default;

  virtual ToolCase Generate(Random& random) const = 0;
  // What the inputs are, for a cause: "a raw profile".
  virtual std::string Describe(const ToolCase& tool_case) const = 0;
  // The tool has ended by itself, and the inputs are still in `scratch`. The verdict must follow
  // from their bytes alone, whatever those are, since minimising changes them.
  virtual Result<Verdict> Judge(const ToolCase& tool_case, const ToolAnswer& answer,
                                const Scratch& scratch) const = 0;
  // Offers smaller forms of an input to `still_fails`. If it returns false, the reducer of the
  // file's family does that.
  virtual bool Shrink(const ToolInput&, reduce::StillFails, reduce::GiveUp) const { return false; }
};

// What is known of one tool once it has been probed.
struct Curriculum {
  std::vector<std::unique_ptr<Exercise>> exercises;
  std::vector<std::string> notes;
  std::vector<std::string> errata;
};

// Whether the tool takes a small valid case. A crash counts as taking it, so that the search meets
// that crash again and reports it.
using Probe = absl::FunctionRef<Result<bool>(const ToolCase&)>;

// Each of these adds to `curriculum`, or adds nothing if the tool takes no such file at all.
// The first returns the oldest LLVM release that has the versions which the tool takes.
Result<uint32_t> AddInstrExercise(Probe probe, Curriculum& curriculum);
Status AddSampleExercise(Probe probe, uint32_t release, Curriculum& curriculum);
Status AddXrayExercise(Probe probe, Curriculum& curriculum);
Status AddCovExercise(Probe probe, Curriculum& curriculum);
// A perf script has no version, so the caller gives the tool's release, or 0 if it is unknown.
Status AddProfgenExercise(Probe probe, int64_t release, Curriculum& curriculum);

// For the exercises to share.

// One to three changes: by `mutate`, a flipped bit, or a cut.
std::string Damage(std::string file, Random& random, std::string (*mutate)(Bytes, Random&));

// The first line of a message, without the names and numbers that come from an input.
std::string Generalise(absl::string_view message);

// `what` is what Exercise::Describe gives.
Verdict Refused(absl::string_view what, const ToolAnswer& answer);
// For a case to which profvet has no answer. Fails if the machine is to blame, and not the case.
Result<Verdict> Undecided(const Finding& refusal);
// These two find nothing wrong if `damage` is a limit of profvet's own. The first fails likewise.
Result<Verdict> AcceptedDespite(const Finding& damage, absl::string_view what,
                                const ToolAnswer& answer);
Verdict Unreadable(const Finding& damage, absl::string_view what);

// A line that holds `mark` belongs to the part of the content called `name`.
struct Facet {
  absl::string_view mark;
  absl::string_view name;
};
// Compares two listings. The cause names the first facet that the first differing line is of.
Verdict Compare(absl::string_view expected, absl::string_view observed, absl::string_view what,
                absl::Span<const Facet> facets);

// The same verdict as an instance of an erratum, unless nothing is wrong or `erratum` is empty.
Verdict Labelled(Verdict verdict, absl::string_view erratum);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_TOOLS_EXERCISE_H_
