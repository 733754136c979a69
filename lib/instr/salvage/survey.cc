#include "instr/salvage/survey.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "base/rules.h"
#include "instr/check/cross_checks.h"
#include "instr/check/indexed_examine.h"
#include "instr/check/programs.h"
#include "instr/check/text_examine.h"
#include "instr/io/read.h"
#include "os/input_file.h"
#include "os/parallel.h"
#include "program/libraries.h"

namespace profvet::salvage {
namespace {

Result<Bytes> ReadInto(const merge::Input& input, ReadBuffer& buffer) {
  return input.content ? Result<Bytes>(*input.content) : buffer.Read(input.path);
}

check::Examination Unread(const Finding& why) {
  check::Examination result;
  result.findings.Add(why);
  result.retention.counts_unknown = result.retention.records_unknown = true;
  result.retention.Mention(why.message);
  result.needs_salvage = true;
  return result;
}

bool IsFaulty(const check::Examination& file) {
  return check::HasError(file.findings) || file.findings.Count(Severity::kWarning) > 0;
}

// A file that could not be read for want of a descriptor or of memory may be perfectly sound.
Status FirstShortage(const std::vector<check::Examination>& files) {
  for (const check::Examination& file : files) {
    for (const Finding& finding : file.findings.list()) {
      if (finding.rule == &kOutOfResources) return finding;
    }
  }
  return {};
}

check::ProfileSink CollectInto(std::vector<instr::Profile>& profiles) {
  return [&profiles](instr::Profile profile) {
    if (!profile.records.empty()) profiles.push_back(std::move(profile));
  };
}

int64_t RoughMemoryOf(const std::vector<instr::Profile>& profiles) {
  uint64_t bytes = 0;
  for (const instr::Profile& profile : profiles) {
    for (const instr::Trace& trace : profile.traces) bytes += 8 * trace.name_refs.size();
    for (const instr::Record& record : profile.records) {
      bytes += sizeof record + record.name.text().size() + record.bitmap.size() +
               8 * (record.counters.size() + record.uniform_counters.size());
      for (const auto& sites : record.sites) {
        for (const auto& site : sites) bytes += sizeof(instr::ValueSite) + 16 * site.size();
      }
    }
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace

instr::Encoding LikelyEncoding(Bytes file) {
  // A big-endian raw magic number is itself just one byte from the indexed one.
  if (instr::HasRawMagic(file)) return instr::Encoding::kRaw;
  ByteWriter indexed_magic;
  indexed_magic.U64(format::kIndexedMagic);
  size_t equal = 0;
  for (size_t i = 0; i < std::min<size_t>(8, file.size()); ++i) {
    equal += file[i] == indexed_magic.bytes()[i] ? 1 : 0;
  }
  if (equal >= 7) return instr::Encoding::kIndexed;
  const Result<instr::Encoding> encoding = instr::DetectEncoding(file);
  return encoding.ok() ? *encoding : instr::Encoding::kRaw;
}

check::Examination Examine(Bytes file, check::LayoutCache& cache, const check::Donors* donors,
                           const check::ProfileSink& recovered, const SegmentRestorer& restore) {
  if (file.empty()) return Unread({kEmptyFile, "the file is empty"});
  const instr::Encoding encoding = LikelyEncoding(file);
  if (encoding == instr::Encoding::kRaw)
    return ExamineRaw(file, cache, donors, recovered, {}, restore);
  if (encoding == instr::Encoding::kIndexed) return check::ExamineIndexed(file, recovered);
  return check::ExamineText(file, recovered);
}

Result<Survey> Survey::Run(std::vector<merge::Input> inputs, const SurveyOptions& options) {
  Survey survey;
  ASSIGN_OR_RETURN(survey.modules_, program::LoadModules(options.binaries));
  survey.inputs_ = std::move(inputs);
  survey.restore_ = options.restore;
  for (const merge::Input& input : survey.inputs_) survey.paths_.push_back(input.path);
  survey.cache_ = std::make_unique<check::LayoutCache>(options.threads);
  Work work{options, std::vector<ReadBuffer>(options.threads),
            static_cast<int64_t>(std::min<uint64_t>(options.most_kept_bytes, INT64_MAX))};
  RETURN_IF_ERROR(survey.ExamineAlone(work));
  RETURN_IF_ERROR(survey.GatherDonors(work));
  RETURN_IF_ERROR(survey.ExamineWithDonors(work));
  check::CrossCheck(survey.paths_, survey.donors_, survey.files_);
  return survey;
}

Result<Survey> Survey::Run(const std::vector<std::string>& paths, const SurveyOptions& options) {
  return Run(merge::InputsAt(paths), options);
}

Bytes Survey::ExamineInput(size_t index, const check::Donors* donors, Work& work, unsigned worker) {
  const Result<Bytes> file = ReadInto(inputs_[index], work.buffers[worker]);
  if (!file.ok()) {
    files_[index] = Unread(file.finding());
    return {};
  }
  // Only raw files have donors, and a raw file is decoded only once they are known.
  const bool last_look = donors != nullptr || LikelyEncoding(*file) != instr::Encoding::kRaw;
  // Decoded records take about three times their bytes. Those that cannot be kept are not decoded.
  const bool keep = last_look && work.room > 3 * std::ssize(*file);
  std::vector<instr::Profile> profiles;
  files_[index] = Examine(*file, *cache_, donors,
                          keep ? CollectInto(profiles) : check::ProfileSink(), restore_);
  if (!keep || !files_[index].needs_salvage) return *file;
  const int64_t size = RoughMemoryOf(profiles);
  if (work.room.fetch_sub(size) >= size) {
    kept_[index] = std::make_shared<std::vector<instr::Profile>>(std::move(profiles));
  }
  return *file;
}

Status Survey::ExamineAlone(Work& work) {
  const SurveyOptions& options = work.options;
  files_.resize(inputs_.size());
  kept_.resize(inputs_.size());
  ParallelFor(inputs_.size(), options.threads, [&](size_t index, unsigned worker) {
    const Bytes file = ExamineInput(index, nullptr, work, worker);
    const check::Examination& examined = files_[index];
    if (options.early_sum != nullptr && !examined.needs_salvage && !IsFaulty(examined)) {
      options.early_sum->AddEarly(
          options.first_in_sum + index, {paths_[index], inputs_[index].weight, file}, worker,
          examined.layouts.size() == 1 ? examined.layouts[0].get() : nullptr);
    }
    if (options.on_file) options.on_file();
  });
  return FirstShortage(files_);
}

Status Survey::GatherDonors(Work& work) {
  const SurveyOptions& options = work.options;
  std::set<uint64_t> version_words;
  const auto enrol = [&](const std::vector<std::string>& paths,
                         const std::vector<check::Examination>& files) {
    for (size_t i = 0; i < files.size(); ++i) {
      for (const auto& layout : files[i].layouts) donors_.AddProfile(layout, paths[i]);
      version_words.insert(files[i].version_words.begin(), files[i].version_words.end());
    }
  };
  enrol(paths_, files_);
  for (const std::string& sibling : options.siblings) {
    ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListFiles(sibling));
    std::vector<check::Examination> files(paths.size());
    ParallelFor(paths.size(), options.threads, [&](size_t index, unsigned worker) {
      const Result<Bytes> file = work.buffers[worker].Read(paths[index]);
      files[index] = file.ok() ? Examine(*file, *cache_, nullptr) : Unread(file.finding());
    });
    RETURN_IF_ERROR(FirstShortage(files));
    enrol(paths, files);
  }
  constexpr size_t kMostGuesses = 8;
  while (version_words.size() > kMostGuesses) version_words.erase(version_words.begin());
  for (const program::Module& module : modules_) {
    for (const uint64_t word :
         module.version_is_stated ? std::set{module.version_word} : version_words) {
      if (const auto layout = LayoutOf(module, word)) donors_.AddBinary(layout, module.path);
    }
  }
  return {};
}

std::shared_ptr<const check::ExaminedLayout> Survey::LayoutOf(const program::Module& module,
                                                              uint64_t version_word) const {
  if (!module.linked) return nullptr;
  const Result<std::string> blank = check::BlankProfileOf(module, version_word);
  if (!blank.ok()) return nullptr;
  const Result<instr::RawSegment> segment = instr::RawSegment::Open(*blank);
  if (!segment.ok() || !segment->CheckComplete().ok()) return nullptr;
  std::shared_ptr<const check::ExaminedLayout> layout = cache_->LayoutOf(*segment);
  return layout->findings.empty() ? layout : nullptr;
}

Status Survey::ExamineWithDonors(Work& work) {
  absl::flat_hash_set<const check::ExaminedLayout*> contested;
  for (const check::Donor& donor : donors_.list()) {
    if (donors_.RivalOf(*donor.layout)) contested.insert(donor.layout.get());
  }
  std::vector<size_t> doubtful;
  for (size_t i = 0; i < files_.size(); ++i) {
    const check::Examination& file = files_[i];
    const bool outvoted = std::ranges::any_of(
        file.layouts, [&](const auto& layout) { return contested.contains(layout.get()); });
    if (file.is_raw && (outvoted || IsFaulty(file))) doubtful.push_back(i);
  }
  ParallelFor(doubtful.size(), work.options.threads, [&](size_t item, unsigned worker) {
    ExamineInput(doubtful[item], &donors_, work, worker);
  });
  return FirstShortage(files_);
}

Result<merge::SharedProfiles> Survey::Salvaged(size_t index) const {
  if (kept_[index] != nullptr) return kept_[index];
  auto profiles = std::make_shared<std::vector<instr::Profile>>();
  RETURN_IF_ERROR(Recover(index, CollectInto(*profiles)));
  return merge::SharedProfiles(std::move(profiles));
}

Status Survey::Recover(size_t index, const check::ProfileSink& recovered) const {
  ReadBuffer buffer;
  ASSIGN_OR_RETURN(const Bytes file, ReadInto(inputs_[index], buffer));
  const check::Examination again = Examine(file, *cache_, &donors_, recovered, restore_);
  if (again.retention.records_kept == files_[index].retention.records_kept) return {};
  return Status(Finding(kIoError, "changed while it was being read")).In(paths_[index]);
}

void Survey::Report(Findings& findings) const {
  for (size_t i = 0; i < files_.size(); ++i) {
    if (i > 0 && paths_[i] == paths_[i - 1]) continue;
    for (const Finding& finding : files_[i].findings.list()) {
      findings.Add(Status(finding).In(paths_[i]).finding());
    }
  }
}

}  // namespace profvet::salvage
