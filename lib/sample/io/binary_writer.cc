// The raw binary and extbinary encodings; format/sample.h has their layouts.

#include <algorithm>

#include "base/bytes.h"
#include "base/compression.h"
#include "base/threshold.h"
#include "format/sample.h"
#include "os/parallel.h"
#include "sample/io/output_order.h"
#include "sample/io/summary.h"
#include "sample/io/writer.h"

namespace profvet::sample {
namespace {

namespace layout = format::sample;

uint64_t FlagIf(bool condition, uint64_t flag) { return condition ? flag : 0; }

// Encodes the samples of functions. Each thread has one of its own.
class BodyEncoder {
 public:
  BodyEncoder(const OutputOrder& order, bool with_vtables, ByteWriter& out)
      : order_(order), with_vtables_(with_vtables), out_(out) {}

  void PutLocation(Location at) {
    out_.Uleb(at.offset);
    out_.Uleb(at.discriminator);
  }

  void PutTargets(absl::Span<const Target> targets) {
    out_.Uleb(targets.size());
    for (const Target& target : targets) {
      out_.Uleb(order_.Rank(target.symbol));
      out_.Uleb(target.count);
    }
  }

  void PutInlinees(const Samples& samples, absl::FunctionRef<void(const Samples&)> put) {
    out_.Uleb(samples.inlinees.size());
    for (const Inlinee* inlinee : order_.Inlinees(samples)) {
      PutLocation(inlinee->at);
      out_.Uleb(order_.Rank(inlinee->callee));
      put(inlinee->samples);
    }
  }

  void PutBody(const Samples& samples) {
    out_.Uleb(samples.total);
    out_.Uleb(samples.lines.size());
    absl::Span<const Target> calls = samples.calls;
    for (const Line& line : samples.lines) {
      PutLocation(line.at);
      out_.Uleb(line.count);
      PutTargets(order_.HottestFirst(TakeTargetsAt(calls, line.at), scratch_));
    }
    PutInlinees(samples, [this](const Samples& inlinee) { PutBody(inlinee); });
    if (with_vtables_) PutVtables(samples.vtables);
  }

  void PutVtables(absl::Span<const Target> vtables) {
    std::vector<absl::Span<const Target>> sites;
    while (!vtables.empty()) sites.push_back(TakeTargetsAt(vtables, vtables[0].at));
    out_.Uleb(sites.size());
    for (const auto& site : sites) {
      PutLocation(site[0].at);
      PutTargets(order_.ByName(site, scratch_));
    }
  }

 private:
  const OutputOrder& order_;
  const bool with_vtables_;
  ByteWriter& out_;
  std::vector<Target> scratch_;
};

class BinaryEncoder {
 public:
  BinaryEncoder(const Profile& profile, const Names& names, const OutputOrder& order,
                const Overview& overview, const WriteOptions& options)
      : profile_(profile),
        traits_(profile.traits),
        names_(names),
        order_(order),
        overview_(overview),
        options_(options),
        keys_(profile.records.size()),
        offsets_(profile.records.size()) {
    for (uint32_t place = 0; place < keys_.size(); ++place) {
      const uint32_t index = order.by_context()[place];
      keys_[index] = traits_.contexts ? place : order.Rank(profile.records[index].function());
    }
  }

  std::string Raw() && {
    out_.Uleb(layout::kRawMagic);
    out_.Uleb(layout::kVersion);
    PutSummary();
    PutNames();
    PutFunctions(order_.by_total());
    return out_.Take();
  }

  std::string Extensible() && {
    out_.Uleb(layout::kExtMagic);
    out_.Uleb(layout::kVersion);
    const size_t section_count = options_.split_layout ? 8 : 7;
    out_.U64(section_count);
    const size_t table = out_.size();
    out_.Zeros(section_count * sizeof(layout::SectionHeader));

    // The table lists an offset section before its functions, though it is written after them.
    std::vector<layout::SectionHeader> sections = {
        Section(layout::kSummary, SummaryFlags(), [this] { PutSummary(); }),
        Section(layout::kNames, NameFlags(), [this] { PutNames(); })};
    const auto symbol_list = [this] {
      return Section(layout::kSymbolList, 0, [this] { PutSymbolList(); });
    };
    if (options_.split_layout) {
      for (const bool flat : {false, true}) {
        std::vector<uint32_t> part = order_.by_total();
        std::erase_if(part, [&](uint32_t i) { return SamplesOf(i).inlinees.empty() != flat; });
        const uint64_t flags = FlagIf(flat, layout::kFlat);
        const auto functions = Section(layout::kFunctions, flags, [&] { PutFunctions(part); });
        sections.push_back(Section(layout::kOffsets, flags, [&] { PutOffsets(part); }));
        sections.push_back(functions);
      }
      sections.push_back(symbol_list());
    } else {
      sections.push_back(Section(layout::kContexts, 0, [this] { PutContexts(); }));
      const auto functions =
          Section(layout::kFunctions, 0, [this] { PutFunctions(order_.by_total()); });
      const auto symbols = symbol_list();
      const auto offsets = Section(
          layout::kOffsets, FlagIf(traits_.contexts, layout::kOffsetsOrdered),
          [this] { PutOffsets(traits_.contexts ? order_.by_context() : order_.by_total()); });
      sections.insert(sections.end(), {offsets, functions, symbols});
    }
    const uint64_t metadata = MetadataFlags();
    sections.push_back(Section(layout::kMetadata, metadata, [&] { PutMetadata(metadata); }));

    size_t at = table;
    for (const layout::SectionHeader& section : sections) {
      for (const uint64_t field : {section.type, section.flags, section.offset, section.size}) {
        out_.Patch(at, field);
        at += sizeof field;
      }
    }
    return out_.Take();
  }

 private:
  const Samples& SamplesOf(uint32_t index) const { return profile_.records[index].samples; }

  layout::SectionHeader Section(uint64_t type, uint64_t flags, absl::FunctionRef<void()> put) {
    const size_t start = out_.size();
    if (!options_.compress) {
      put();
      return {type, flags, start, out_.size() - start};
    }
    ByteWriter file = std::exchange(out_, ByteWriter());
    put();
    if (out_.size() > 0) {
      const std::string packed = Deflate(out_.bytes());
      file.Uleb(out_.size());
      file.Uleb(packed.size());
      file.Append(packed);
    }
    out_ = std::move(file);
    return {type, flags | layout::kCompressed, start, out_.size() - start};
  }

  uint64_t SummaryFlags() const {
    return FlagIf(traits_.partial, layout::kSummaryPartial) |
           FlagIf(traits_.contexts, layout::kSummaryContexts) |
           FlagIf(traits_.flow_sensitive, layout::kSummaryFlowSensitive) |
           FlagIf(traits_.pre_inlined, layout::kSummaryPreInlined) |
           FlagIf(options_.vtables, layout::kSummaryVtables);
  }

  // The flag turns off the compiler's stripping of that suffix, so it is set only if needed.
  uint64_t NameFlags() const {
    const bool unique = std::ranges::any_of(order_.symbols(), [this](Guid guid) {
      const std::string* name = profile_.names.Find(guid);
      return name != nullptr ? HasUniqueSuffix(*name) : traits_.unique_suffixes;
    });
    return FlagIf(options_.md5, layout::kNamesMd5 | layout::kNamesFixedLength) |
           FlagIf(unique, layout::kNamesUniqueSuffix);
  }

  uint64_t MetadataFlags() const {
    const bool attributes = traits_.contexts || traits_.pre_inlined || overview_.attributes;
    return FlagIf(traits_.probes, layout::kMetadataChecksums) |
           FlagIf(attributes, layout::kMetadataAttributes);
  }

  void PutSummary() {
    const Summary& summary = overview_.summary;
    for (const uint64_t field : {summary.total, summary.largest_count, summary.largest_head,
                                 summary.counts, summary.functions, summary.cutoffs.size()}) {
      out_.Uleb(field);
    }
    for (const CutoffEntry& entry : summary.cutoffs) {
      for (const uint64_t field : {entry.cutoff, entry.min_count, entry.num_counts}) {
        out_.Uleb(field);
      }
    }
  }

  void PutString(Bytes text) {
    out_.Append(text);
    out_.U8(0);
  }

  void PutNames() {
    out_.Uleb(order_.symbols().size());
    for (const Guid guid : order_.symbols()) {
      options_.md5 ? out_.U64(guid) : PutString(names_.Spell(guid, Radix::kDecimal));
    }
  }

  void PutSymbolList() {
    for (const std::string& symbol : profile_.symbol_list) PutString(symbol);
  }

  void PutContexts() {
    out_.Uleb(traits_.contexts ? keys_.size() : 0);
    if (!traits_.contexts) return;
    for (const uint32_t index : order_.by_context()) {
      const Context& context = profile_.records[index].context;
      out_.Uleb(context.size());
      for (const Frame& frame : context) {
        out_.Uleb(order_.Rank(frame.function));
        bodies_.PutLocation(frame.site);
      }
    }
  }

  void PutFunctions(absl::Span<const uint32_t> indices) {
    const size_t in_piece = Threshold(256);
    const auto indices_of = [&](size_t piece) {
      return indices.subspan(piece * in_piece, in_piece);
    };
    std::vector<std::string> pieces(indices.size() / in_piece + 1);
    ParallelFor(pieces.size(), options_.threads, [&](size_t piece, unsigned) {
      ByteWriter out;
      BodyEncoder bodies(order_, options_.vtables, out);
      for (const uint32_t index : indices_of(piece)) {
        offsets_[index] = out.size();
        out.Uleb(SamplesOf(index).head);
        out.Uleb(keys_[index]);
        bodies.PutBody(SamplesOf(index));
      }
      pieces[piece] = out.Take();
    });
    const size_t start = out_.size();
    for (size_t piece = 0; piece < pieces.size(); ++piece) {
      for (const uint32_t index : indices_of(piece)) offsets_[index] += out_.size() - start;
      out_.Append(std::exchange(pieces[piece], {}));
    }
  }

  void PutOffsets(const std::vector<uint32_t>& indices) {
    out_.Uleb(indices.size());
    for (const uint32_t index : indices) {
      out_.Uleb(keys_[index]);
      out_.Uleb(offsets_[index]);
    }
  }

  void PutMetadata(uint64_t flags) {
    if (flags == 0) return;
    for (uint32_t index = 0; index < keys_.size(); ++index) {
      out_.Uleb(keys_[index]);
      PutMetadataOf(SamplesOf(index), flags);
    }
  }

  void PutMetadataOf(const Samples& samples, uint64_t flags) {
    if ((flags & layout::kMetadataChecksums) != 0) out_.Uleb(samples.checksum);
    if ((flags & layout::kMetadataAttributes) != 0) out_.Uleb(samples.attributes);
    if (traits_.contexts) return;
    bodies_.PutInlinees(samples, [&](const Samples& inlinee) { PutMetadataOf(inlinee, flags); });
  }

  const Profile& profile_;
  const Traits& traits_;
  const Names& names_;
  const OutputOrder& order_;
  const Overview& overview_;
  const WriteOptions& options_;
  std::vector<uint32_t> keys_;  // For each record, as are the offsets.
  std::vector<uint64_t> offsets_;
  ByteWriter out_;
  BodyEncoder bodies_{order_, options_.vtables, out_};
};

}  // namespace

std::string EncodeBinary(const Profile& profile, const Names& names, const OutputOrder& order,
                         const Overview& overview, const WriteOptions& options) {
  BinaryEncoder encoder(profile, names, order, overview, options);
  return options.encoding == Encoding::kRawBinary ? std::move(encoder).Raw()
                                                  : std::move(encoder).Extensible();
}

}  // namespace profvet::sample
