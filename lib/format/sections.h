// The sections and symbols through which a compiler puts profile and coverage data into a program,
// and their names in each object format.

#ifndef PROFVET_FORMAT_SECTIONS_H_
#define PROFVET_FORMAT_SECTIONS_H_

namespace profvet::format {

enum class ObjectFormat { kElf, kMachO, kCoff, kWasm };

struct SectionNames {
  // For ELF, Mach-O and wasm. In wasm, a loaded section is a data segment with this name, and any
  // other is a custom section.
  const char* common;
  // In an object file "$M" follows this name, but for the two correlation sections. The linker
  // sorts by that suffix and drops it, which lets the runtime put markers before ("$A") and after
  // ("$Z") the data. So a linked section has one zero item at each end, and alignment after the
  // first.
  const char* coff;
  const char* macho_segment;

  constexpr const char* In(ObjectFormat format) const {
    return format == ObjectFormat::kCoff ? coff : common;
  }
};

// Loaded with the program. The runtime copies the first six into the raw profile.
inline constexpr SectionNames kRecordsSection{"__llvm_prf_data", ".lprfd", "__DATA"};
inline constexpr SectionNames kCountersSection{"__llvm_prf_cnts", ".lprfc", "__DATA"};
inline constexpr SectionNames kBitmapsSection{"__llvm_prf_bits", ".lprfb", "__DATA"};
inline constexpr SectionNames kNamesSection{"__llvm_prf_names", ".lprfn", "__DATA"};
inline constexpr SectionNames kVtablesSection{"__llvm_prf_vtab", ".lprfvt", "__DATA"};
inline constexpr SectionNames kVtableNamesSection{"__llvm_prf_vns", ".lprfvn", "__DATA"};
inline constexpr SectionNames kValueHeadsSection{"__llvm_prf_vals", ".lprfv", "__DATA"};
inline constexpr SectionNames kValueNodesSection{"__llvm_prf_vnds", ".lprfnd", "__DATA"};

// The coverage mapping: the file names of each translation unit, and the regions of each function.
inline constexpr SectionNames kCoverageFilesSection{"__llvm_covmap", ".lcovmap", "__LLVM_COV"};
inline constexpr SectionNames kCoverageFunctionsSection{"__llvm_covfun", ".lcovfun", "__LLVM_COV"};

// With -profile-correlate=binary, the records and names move here and are not loaded.
inline constexpr SectionNames kCorrelatedRecordsSection{"__llvm_covdata", ".lcovd", "__LLVM_COV"};
inline constexpr SectionNames kCorrelatedNamesSection{"__llvm_covnames", ".lcovn", "__LLVM_COV"};

// A u64 that holds the raw version and the flags. Mach-O puts one more underscore before it.
inline constexpr char kRawVersionSymbol[] = "__llvm_profile_raw_version";
// The function's name follows this in the name of its counter array.
inline constexpr char kCountersSymbolPrefix[] = "__profc_";

}  // namespace profvet::format

#endif  // PROFVET_FORMAT_SECTIONS_H_
