#include "sample/profgen/script_reader.h"

#include <map>
#include <mutex>
#include <numeric>
#include <vector>

#include "absl/strings/match.h"
#include "base/saturating.h"
#include "os/parallel.h"
#include "sample/profgen/rules.h"

namespace profvet::sample::profgen {
namespace {

// What the threads share. Taking a piece is the only step that they do one after another.
class SharedScript {
 public:
  struct Piece {
    uint64_t number = 0;
    Bytes text;
    bool with_stacks = false;
  };

  struct ParsedPiece {
    uint64_t lines = 0;
    Findings damage{Findings::kUnlimited};
    std::array<uint64_t, kFates> by_fate{};
  };

  SharedScript(ByteSource source, const std::string& path, const Image& image,
               const ScriptOptions& options, const UnwoundSink& sink)
      : pieces_(std::move(source), options.piece_size),
        spaces_(image, options.only_pid),
        path_(path),
        options_(options),
        sink_(sink) {}

  // Brings `spaces`, which has had the first `applied` changes, up to the start of the piece. The
  // caller adds the piece's own mappings as it comes to them.
  std::optional<Piece> Take(std::string& buffer, AddressSpaces& spaces, size_t& applied) {
    const std::scoped_lock lock(reading_);
    if (!failure_.ok()) return std::nullopt;
    const Result<Bytes> text = pieces_.Next(buffer);
    failure_ = text.status();
    if (!text.ok() || text->empty()) return std::nullopt;
    for (; applied < changes_.size(); ++applied) spaces.Add(changes_[applied]);
    for (const Mapping& mapping : MappingsIn(*text)) Note(mapping);
    applied = changes_.size();
    if (!has_stacks_) has_stacks_ = HasStacks(*text);
    // Before the first branches, this only decides how many samples the lines are taken for.
    return Piece{taken_++, *text, has_stacks_ ? *has_stacks_ : absl::StrContains(*text, "\n\t")};
  }

  // A line's number is known only when all pieces before its own are parsed.
  void Finish(uint64_t number, ParsedPiece parsed) {
    const std::scoped_lock lock(finishing_);
    waiting_.emplace(number, std::move(parsed));
    for (; !waiting_.empty() && waiting_.begin()->first == finished_; ++finished_) {
      const ParsedPiece& next = waiting_.begin()->second;
      for (Finding finding : next.damage.list()) {
        finding.file = path_;
        *finding.line += lines_;
        report_.damage.Add(std::move(finding));
      }
      for (size_t fate = 0; fate < kFates; ++fate) {
        report_.by_fate[fate] = SaturatingAdd(report_.by_fate[fate], next.by_fate[fate]);
      }
      lines_ += next.lines;
      waiting_.erase(waiting_.begin());
    }
  }

  void HandOn(const Unwound& unwound, bool contexts) {
    const std::scoped_lock lock(sinking_);
    report_.fit.Add(unwound.fit);
    sink_(unwound, contexts);
  }

  Result<ScriptReport> Report() && {
    RETURN_IF_ERROR(failure_.In(path_));
    return std::move(report_);
  }

 private:
  void Note(const Mapping& mapping) {
    if (options_.on_mapping) options_.on_mapping(mapping);
    const bool changes = spaces_.Add(mapping);
    if (changes) changes_.push_back(mapping);
    if (!mapping.executable) return;
    const Owner owner = spaces_.OwnerOf(mapping);
    if (owner == Owner::kProgram) {
      report_.program_is_mapped |= changes;
      if (!changes && !report_.without_code) report_.without_code = mapping;
    } else if (owner == Owner::kOtherBuild) {
      if (!report_.other_build) report_.other_build = mapping;
    } else if (owner == Owner::kOtherProcess) {
      if (report_.other_pids.size() < ScriptReport::kExamples)
        report_.other_pids.insert(mapping.pid);
    } else if (report_.other_files.size() < ScriptReport::kExamples && mapping.pid >= 0) {
      report_.other_files.insert(mapping.path);
    }
  }

  std::mutex reading_;
  ScriptPieces pieces_;
  Status failure_;
  uint64_t taken_ = 0;
  std::optional<bool> has_stacks_;
  AddressSpaces spaces_;
  std::vector<Mapping> changes_;

  std::mutex finishing_;
  std::map<uint64_t, ParsedPiece> waiting_;
  uint64_t finished_ = 0;
  uint64_t lines_ = 0;

  std::mutex sinking_;
  const std::string& path_;
  const ScriptOptions& options_;
  const UnwoundSink& sink_;
  ScriptReport report_;  // Each of the three locks guards its own fields.
};

class ScriptWorker final : public ScriptListener {
 public:
  ScriptWorker(SharedScript& script, const Image& image, const Code& code,
               const ScriptOptions& options)
      : script_(script),
        image_(image),
        code_(code),
        options_(options),
        spaces_(image, options.only_pid) {}

  void Run() {
    std::string buffer;
    size_t changes_applied = 0;
    while (const auto piece = script_.Take(buffer, spaces_, changes_applied)) {
      with_stacks_ = piece->with_stacks;
      parsed_.lines = ParseScript(piece->text, with_stacks_, *this);
      script_.Finish(piece->number, std::exchange(parsed_, {}));
      if (unwinder_ && unwinder_->size() > options_.most_steps / options_.threads) HandOn();
    }
    if (unwinder_) HandOn();
  }

  void OnMapping(const Mapping& mapping) override { spaces_.Add(mapping); }

  void OnSample(const RawSample& sample) override {
    if (sample.repeats == 0) return;
    uint64_t& count = parsed_.by_fate[static_cast<size_t>(Use(sample))];
    count = SaturatingAdd(count, sample.repeats);
  }

  void OnDamage(uint64_t line, std::string message) override {
    Finding finding(kDamagedLine, std::move(message));
    finding.line = line;
    parsed_.damage.Add(std::move(finding));
  }

 private:
  Fate Use(const RawSample& sample) {
    if (sample.damaged) return Fate::kDamaged;
    if (sample.branches.empty()) return Fate::kNoBranches;
    const Placement placement = spaces_.Place(sample);
    if (placement.owner == Owner::kOtherProcess) return Fate::kOtherProcess;
    if (placement.owner == Owner::kOtherBuild) return Fate::kOtherBuild;
    if (placement.owner == Owner::kOtherFile) return Fate::kOutsideProgram;
    if (!unwinder_) {
      const StackUse use = options_.ignore_stacks ? StackUse::kOnlyToFilter : StackUse::kContexts;
      unwinder_.emplace(code_, with_stacks_ ? use : StackUse::kNone);
    }
    if (!HasOffsetsForFrames(sample, image_, placement.bias)) {
      return unwinder_->Add(sample, placement.bias);
    }
    placed_ = sample;
    for (uint64_t& frame : placed_.stack) frame = AddressOfOffset(frame, image_, placement.bias);
    return unwinder_->Add(placed_, placement.bias);
  }

  void HandOn() { script_.HandOn(unwinder_->Take(), with_stacks_ && !options_.ignore_stacks); }

  SharedScript& script_;
  const Image& image_;
  const Code& code_;
  const ScriptOptions& options_;
  AddressSpaces spaces_;
  bool with_stacks_ = false;
  std::optional<Unwinder> unwinder_;  // Made at the first branches, when the kind is known.
  SharedScript::ParsedPiece parsed_;
  RawSample placed_;
};

}  // namespace

uint64_t ScriptReport::all_samples() const {
  return std::accumulate(by_fate.begin(), by_fate.end(), uint64_t{0}, SaturatingAdd);
}

Result<ScriptReport> ReadScript(ByteSource source, const std::string& path, const Image& image,
                                const Code& code, const ScriptOptions& options,
                                const UnwoundSink& sink) {
  SharedScript script(std::move(source), path, image, options, sink);
  ParallelFor(options.threads + 1, options.threads, [&](size_t item, unsigned) {
    if (item > 0) {
      ScriptWorker(script, image, code, options).Run();
    } else if (options.meanwhile) {
      options.meanwhile();
    }
  });
  return std::move(script).Report();
}

}  // namespace profvet::sample::profgen
