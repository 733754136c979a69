// The binary layouts of sample profiles. Numbers are ULEB128 unless a width is given.
//
//   raw binary   magic, version, summary, names, functions up to the end
//   extbinary    magic, version, u64 section count, a SectionHeader for each, the sections
//   function     head, key index, body
//   body         total, lines {location, count, targets {name index, count}},
//                inlinees {location, name index, body}, [vtable sites {location, types}]

#ifndef PROFVET_FORMAT_SAMPLE_H_
#define PROFVET_FORMAT_SAMPLE_H_

#include <cstdint>

namespace profvet::format::sample {

inline constexpr uint64_t kMagicStem = 0x5350524f46343200;  // "SPROF42", then the encoding.
inline constexpr uint64_t kRawMagic = kMagicStem | 0xff;
inline constexpr uint64_t kExtMagic = kMagicStem | 4;
inline constexpr uint64_t kCompactMagic = kMagicStem | 2;
inline constexpr char kGccMagic[] = "adcg*704";

inline constexpr uint64_t kVersion = 103;
// LLVM 23 writes this on request. Only the number differs.
inline constexpr uint64_t kNewestVersion = 104;

enum SectionType : uint64_t {
  kSummary = 1,
  kNames = 2,
  kSymbolList = 3,
  kOffsets = 4,
  kMetadata = 5,
  kContexts = 6,  // Since LLVM 14. Before, a context was a name in brackets.
  kFunctions = 32,
};

struct SectionHeader {
  uint64_t type = 0;
  uint64_t flags = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
};
static_assert(sizeof(SectionHeader) == 32);

// Flags of any section.
inline constexpr uint64_t kCompressed = 1;  // Plain size, packed size, zlib stream.
inline constexpr uint64_t kFlat = 2;        // Holds the functions that have no inlinees.

// The upper half of the flags depends on the section's type.
constexpr uint64_t OwnFlag(int bit) { return uint64_t{1} << (32 + bit); }

inline constexpr uint64_t kSummaryPartial = OwnFlag(0);
inline constexpr uint64_t kSummaryContexts = OwnFlag(1);
inline constexpr uint64_t kSummaryFlowSensitive = OwnFlag(2);
inline constexpr uint64_t kSummaryPreInlined = OwnFlag(4);
inline constexpr uint64_t kSummaryVtables = OwnFlag(5);
inline constexpr uint64_t kNamesMd5 = OwnFlag(0);
inline constexpr uint64_t kNamesFixedLength = OwnFlag(1);
inline constexpr uint64_t kNamesUniqueSuffix = OwnFlag(2);
inline constexpr uint64_t kOffsetsOrdered = OwnFlag(0);
inline constexpr uint64_t kMetadataChecksums = OwnFlag(0);
inline constexpr uint64_t kMetadataAttributes = OwnFlag(1);

struct SectionKind {
  SectionType type;
  const char* llvm_name;
  const char* description;
  uint64_t own_flags;
};

inline constexpr SectionKind kSectionKinds[] = {
    {kSummary, "ProfileSummarySection", "the summary",
     kSummaryPartial | kSummaryContexts | kSummaryFlowSensitive | kSummaryPreInlined |
         kSummaryVtables},
    {kNames, "NameTableSection", "the name table",
     kNamesMd5 | kNamesFixedLength | kNamesUniqueSuffix},
    {kSymbolList, "ProfileSymbolListSection", "the symbol list", 0},
    {kOffsets, "FuncOffsetTableSection", "the offset table", kOffsetsOrdered},
    {kMetadata, "FunctionMetadata", "the metadata", kMetadataChecksums | kMetadataAttributes},
    {kContexts, "CSNameTableSection", "the context table", 0},
    {kFunctions, "LBRProfileSection", "the function profiles", 0},
};

// Null for a type that readers skip.
constexpr const SectionKind* FindSectionKind(uint64_t type) {
  for (const SectionKind& kind : kSectionKinds) {
    if (kind.type == type) return &kind;
  }
  return nullptr;
}

}  // namespace profvet::format::sample

#endif  // PROFVET_FORMAT_SAMPLE_H_
