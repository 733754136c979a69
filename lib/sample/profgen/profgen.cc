#include "sample/profgen/profgen.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/names.h"
#include "os/input_file.h"
#include "sample/contexts/code_sizes.h"
#include "sample/io/reader.h"
#include "sample/profgen/accounts.h"
#include "sample/profgen/context_keys.h"
#include "sample/profgen/perf.h"
#include "sample/profgen/rules.h"
#include "sample/profgen/unsymbolized.h"

namespace profvet::sample::profgen {
namespace {

bool HasCounts(const Record& record) { return record.samples.total > 0 || record.samples.head > 0; }

class Generator {
 public:
  Generator(const Job& job, const ProfiledProgram& program, Remarks& remarks)
      : job_(job), program_(program), remarks_(remarks), symbolizer_(program) {}

  Result<std::string> Unsymbolized() {
    RETURN_IF_ERROR(ReadCounters());
    return WriteUnsymbolized(counters_, Base(), symbolizer_.names());
  }

  Result<Profile> FinishedProfile() {
    ASSIGN_OR_RETURN(Profile profile, job_.kind == InputKind::kProfile ? ReadProfile() : Count());
    FinishOptions finish = job_.finish;
    std::optional<CodeSizes> sizes;
    if (profile.traits.contexts && finish.preinline && job_.sizes_from_code) {
      ASSIGN_OR_RETURN(sizes,
                       CodeSizes::Measure(program_.machine_code(), program_.functions(), sampled_,
                                          program_.has_probes() ? &trees_ : nullptr));
      finish.preinliner.code_sizes = &*sizes;
    }
    Finish(profile, finish, remarks_.conflicts);
    if (profile.records.empty()) {
      return Empty("every function was left out, as cold or as a static initializer",
                   "Lower the thresholds, or do not trim.");
    }
    if (job_.list_symbols) {
      for (const program::Function& function : program_.functions().functions()) {
        profile.symbol_list.emplace(function.name);
      }
    }
    return profile;
  }

 private:
  uint64_t Base() const {
    if (job_.base == AddressBase::kZero) return 0;
    return job_.base == AddressBase::kFirstPage ? program_.first_page()
                                                : program_.first_code_page();
  }

  Finding Empty(std::string message, std::string remedy) const {
    Finding finding = FileFinding(kNoSamples, job_.input, std::move(message));
    finding.remedy = std::move(remedy);
    return finding;
  }

  Status ReadCounters() {
    if (job_.kind == InputKind::kUnsymbolized) return ReadUnsymbolizedCounters();
    std::optional<ScriptReport> report;
    const auto read = [&](InputStream& script) -> Status {
      ASSIGN_OR_RETURN(report, ReadSamples(script));
      return {};
    };
    if (job_.kind == InputKind::kRecording) {
      RETURN_IF_ERROR(WithPerfScript(job_.input, job_.script.only_pid, read));
    } else {
      ASSIGN_OR_RETURN(InputStream script, InputStream::Open(job_.input));
      RETURN_IF_ERROR(read(script));
    }
    RETURN_IF_ERROR(program_.Load());
    RETURN_IF_ERROR(symbolizer_.status());
    counters_.Settle();
    remarks_.account = Account(*report);
    return Judge(*report, program_.image(), job_.script.only_pid, remarks_.warnings).In(job_.input);
  }

  Result<ScriptReport> ReadSamples(InputStream& script) {
    ScriptOptions options = job_.script;
    options.meanwhile = [&] { std::ignore = program_.Load(); };
    ContextLimits call_limits = job_.counting.limits;
    call_limits.callers = std::min(call_limits.callers, job_.unsymbolized_callers);
    const auto count = [&](const Unwound& unwound, bool contexts) {
      counters_.contexts = contexts;
      if (!contexts || program_.has_probes()) {
        CountByCalls(unwound, call_limits, counters_);
      } else if (program_.Load().ok()) {
        CountByFrames(unwound, job_.counting.limits, symbolizer_, counters_);
      }
    };
    return ReadScript([&](char* into, size_t size) { return script.Read(into, size); }, job_.input,
                      program_.image(), program_, options, count);
  }

  Status ReadUnsymbolizedCounters() {
    ASSIGN_OR_RETURN(const std::string file, ReadFile(job_.input));
    ASSIGN_OR_RETURN(
        counters_,
        ReadUnsymbolized(file, Base(), program_.has_probes(), symbolizer_.names()).In(job_.input));
    RETURN_IF_ERROR(program_.Load());
    uint64_t all = 0;
    uint64_t in_code = 0;
    for (const auto& [key, counts] : counters_.by_context) {
      for (const CountList* list : {&counts.ranges, &counts.branches}) {
        all += list->entries().size();
        in_code += std::ranges::count_if(list->entries(), [&](const Counted& entry) {
          return program_.machine_code().At(entry.to) != nullptr;
        });
      }
    }
    remarks_.account = absl::StrCat("read ", all, " counts of ranges and branches");
    if (in_code == all && all > 0) return {};
    if (all == 0) return Empty("the file has no ranges and no branches", "");
    Finding misfit = FileFinding(in_code == 0 ? kNoSamples : kCodeMismatch, job_.input,
                                 absl::StrCat(all - in_code, " of ", all,
                                              " counts end where the program has no instruction"));
    misfit.remedy = "Give the --binary and --use-offset that the file was made with.";
    if (in_code == 0) return misfit;
    remarks_.warnings.Add(std::move(misfit));
    return {};
  }

  void DecodeProbes() {
    if (!program_.has_probes()) return;
    std::vector<uint64_t> guids;
    guids.reserve(sampled_.size());
    for (const uint32_t function : sampled_) {
      guids.push_back(Md5Hash(program_.functions().functions()[function].name));
    }
    trees_ = program_.probes()->Decode(guids);
  }

  Result<Profile> Count() {
    RETURN_IF_ERROR(ReadCounters());
    sampled_ = SampledFunctions(counters_, program_.functions());
    DecodeProbes();
    Profile profile;
    profile.records = program_.has_probes()
                          ? CountProbes(counters_, job_.counting, trees_, symbolizer_)
                          : CountLines(counters_, job_.counting, symbolizer_);
    RETURN_IF_ERROR(symbolizer_.status());
    if (std::ranges::none_of(profile.records, HasCounts)) {
      const auto lacks_ranges = [](const auto& it) { return it.second.ranges.entries().empty(); };
      if (std::ranges::all_of(counters_.by_context, lacks_ranges)) {
        return Empty(
            "no sample has two branches in a row within the program, so no code is known to have "
            "run",
            "Record all kinds of branches, with `perf record -b`, and for longer.");
      }
      return Empty(
          program_.has_probes() ? "no sampled range of the program holds a pseudo-probe"
                                : "the program has no debug information for the sampled code",
          "Build it with -g and -fdebug-info-for-profiling or -fpseudo-probe-for-profiling. "
          "If it is stripped, give --debug-binary. Otherwise check that it is the build that ran.");
    }
    profile.names = std::move(symbolizer_.names());
    profile.traits = {.contexts = std::exchange(counters_, {}).contexts,
                      .probes = program_.has_probes(),
                      .flow_sensitive = program_.flow_sensitive(),
                      .unique_suffixes = profile.names.AnyHasUniqueSuffix()};
    return profile;
  }

  Result<Profile> ReadProfile() {
    ASSIGN_OR_RETURN(ParsedFile file, ReadPath(job_.input, remarks_.warnings));
    RETURN_IF_ERROR(program_.Load());
    remarks_.account = "read " + Plural(file.profile.records.size(), "profile");
    if (file.profile.records.empty()) return Empty("the profile is empty", "");
    absl::flat_hash_set<Guid> in_profile;
    for (const Record& record : file.profile.records) {
      for (const Frame& frame : record.context) in_profile.insert(frame.function);
    }
    const std::vector<program::Function>& functions = program_.functions().functions();
    for (uint32_t i = 0; i < functions.size(); ++i) {
      if (in_profile.contains(Md5Hash(functions[i].name))) sampled_.push_back(i);
    }
    DecodeProbes();
    return std::move(file.profile);
  }

  const Job& job_;
  const ProfiledProgram& program_;
  Remarks& remarks_;
  Symbolizer symbolizer_;
  Counters counters_;
  std::vector<uint32_t> sampled_;
  program::ProbeTrees trees_;
};

}  // namespace

Result<Profile> MakeProfile(const Job& job, Remarks& remarks) {
  ASSIGN_OR_RETURN(const auto program, ProfiledProgram::Open(job.program));
  return Generator(job, *program, remarks).FinishedProfile();
}

Result<std::string> MakeUnsymbolized(const Job& job, Remarks& remarks) {
  ASSIGN_OR_RETURN(const auto program, ProfiledProgram::Open(job.program));
  return Generator(job, *program, remarks).Unsymbolized();
}

}  // namespace profvet::sample::profgen
