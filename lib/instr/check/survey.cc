#include "instr/check/survey.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "base/rules.h"
#include "instr/check/cross_checks.h"
#include "instr/check/indexed_examine.h"
#include "instr/check/text_examine.h"
#include "instr/io/read.h"
#include "os/input_file.h"
#include "os/parallel.h"
#include "os/read_buffer.h"

namespace profvet::check {
namespace {

Examination Unread(const Finding& why) {
  Examination result;
  result.findings.Add(why);
  result.yield.counts_unknown = result.yield.records_unknown = true;
  result.yield.Mention(why.message);
  result.needs_salvage = true;
  return result;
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

Examination Examine(Bytes file, LayoutCache& cache, const Donors* donors,
                    const ProfileSink& recovered) {
  if (file.empty()) return Unread({kEmptyFile, "the file is empty"});
  const instr::Encoding encoding = LikelyEncoding(file);
  if (encoding == instr::Encoding::kRaw) return ExamineRaw(file, cache, donors, recovered);
  if (encoding == instr::Encoding::kIndexed) return ExamineIndexed(file, recovered);
  return ExamineText(file, recovered);
}

Result<Survey> Survey::Run(std::vector<std::string> paths, const SurveyOptions& options) {
  Survey survey;
  ASSIGN_OR_RETURN(survey.modules_, LoadModules(options.binaries));
  survey.paths_ = std::move(paths);
  survey.files_ = survey.ExamineAlone(survey.paths_, options);
  RETURN_IF_ERROR(survey.GatherDonors(options));
  survey.ExamineWithDonors(options.threads);
  CrossCheck(survey.paths_, survey.donors_, survey.files_);
  return survey;
}

std::vector<Examination> Survey::ExamineAlone(const std::vector<std::string>& paths,
                                              const SurveyOptions& options) const {
  std::vector<Examination> files(paths.size());
  std::vector<ReadBuffer> buffers(options.threads);
  ParallelFor(paths.size(), options.threads, [&](size_t index, unsigned worker) {
    const Result<Bytes> file = buffers[worker].Read(paths[index]);
    files[index] = file.ok() ? Examine(*file, *cache_, nullptr) : Unread(file.finding());
    if (options.on_file) options.on_file();
  });
  return files;
}

Status Survey::GatherDonors(const SurveyOptions& options) {
  std::set<uint64_t> version_words;
  const auto enrol = [&](const std::vector<std::string>& paths,
                         const std::vector<Examination>& files) {
    for (size_t i = 0; i < files.size(); ++i) {
      for (const auto& layout : files[i].layouts) donors_.AddProfile(layout, paths[i]);
      version_words.insert(files[i].version_words.begin(), files[i].version_words.end());
    }
  };
  enrol(paths_, files_);
  for (const std::string& sibling : options.siblings) {
    ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListFiles(sibling));
    enrol(paths, ExamineAlone(paths, {.threads = options.threads}));
  }
  constexpr size_t kMostGuesses = 8;
  while (version_words.size() > kMostGuesses) version_words.erase(version_words.begin());
  for (const Module& module : modules_) {
    for (const uint64_t word :
         module.version_word ? std::set{*module.version_word} : version_words) {
      if (const auto layout = LayoutOf(module, word)) donors_.AddBinary(layout, module.elf.path());
    }
  }
  return {};
}

std::shared_ptr<const RawLayout> Survey::LayoutOf(const Module& module,
                                                  uint64_t version_word) const {
  const Result<std::string> blank = BlankProfileOf(module, version_word);
  if (!blank.ok()) return nullptr;
  const Result<instr::RawSegment> segment = instr::RawSegment::Open(*blank);
  if (!segment.ok() || !segment->CheckComplete().ok()) return nullptr;
  std::shared_ptr<const RawLayout> layout = cache_->LayoutOf(*segment);
  return layout->findings.empty() ? layout : nullptr;
}

void Survey::ExamineWithDonors(unsigned threads) {
  absl::flat_hash_set<const RawLayout*> contested;
  for (const Donor& donor : donors_.list()) {
    if (donors_.RivalOf(*donor.layout)) contested.insert(donor.layout.get());
  }
  std::vector<size_t> doubtful;
  for (size_t i = 0; i < files_.size(); ++i) {
    const Examination& file = files_[i];
    const bool outvoted = std::ranges::any_of(
        file.layouts, [&](const auto& layout) { return contested.contains(layout.get()); });
    const bool faulty = HasError(file.findings) || file.findings.Count(Severity::kWarning) > 0;
    if (file.is_raw && (outvoted || faulty)) doubtful.push_back(i);
  }
  ParallelFor(doubtful.size(), threads, [&](size_t item, unsigned) {
    const Result<std::string> file = ReadFile(paths_[doubtful[item]]);
    files_[doubtful[item]] = file.ok() ? Examine(*file, *cache_, &donors_) : Unread(file.finding());
  });
}

Status Survey::Recover(size_t index, const ProfileSink& recovered) const {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(paths_[index]));
  const Examination again = Examine(file, *cache_, &donors_, recovered);
  if (again.yield.records_kept == files_[index].yield.records_kept) return {};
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

}  // namespace profvet::check
