#include "debugtools/merge_output.h"

#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/output_guards.h"
#include "debugtools/terminal.h"
#include "debugtools/text_output.h"
#include "os/output_file.h"

namespace profvet {
namespace {

constexpr Option kSparseOption{"sparse", "", "Leave out functions that never ran"};
constexpr Option kTextOption{"text", "", "Write text instead of an indexed profile"};
constexpr Option kLlvmVersionOption{"llvm-version", "N",
                                    "Write the indexed version of LLVM release N"};
constexpr Option kWritePrevVersionOption{"write-prev-version", "", "The same as --llvm-version=18"};
constexpr Option kFunctionOption{"function", "REGEX", "Keep only the functions whose name matches"};
constexpr Option kNoFunctionOption{"no-function", "REGEX",
                                   "Leave out the functions whose name matches"};
constexpr Option kKeepVtableSymbolsOption{"keep-vtable-symbols", "",
                                          "Keep the names of vtables in the output"};

// --write-prev-version means this release's format in every LLVM that has the option.
constexpr uint64_t kReleaseOfPreviousVersion = 18;

Result<std::optional<uint32_t>> ChosenIndexedVersion(const Arguments& arguments) {
  if (!arguments.Has(kLlvmVersionOption) && !arguments.Flag(kWritePrevVersionOption)) {
    return std::optional<uint32_t>();
  }
  if (arguments.Has(kLlvmVersionOption) && arguments.Flag(kWritePrevVersionOption)) {
    return Finding(kUsage, "give either --llvm-version or --write-prev-version");
  }
  ASSIGN_OR_RETURN(const uint64_t llvm,
                   arguments.Number(kLlvmVersionOption, kReleaseOfPreviousVersion));
  ASSIGN_OR_RETURN(const uint32_t version, ops::IndexedVersionOfRelease(llvm));
  return version;
}

}  // namespace

std::vector<Option> WithOutputOptions(std::vector<Option> own) {
  own.insert(own.end(), {kSparseOption, kTextOption, kLlvmVersionOption, kWritePrevVersionOption,
                         kFunctionOption, kNoFunctionOption, kKeepVtableSymbolsOption});
  return own;
}

Result<MergeOutput> MergeOutput::Parse(const Arguments& arguments) {
  MergeOutput output;
  output.path_ = arguments.Value(kOutputOption).value_or("-");
  output.shape_.format.text = arguments.Flag(kTextOption);
  output.shape_.sparse = arguments.Flag(kSparseOption);
  output.shape_.keep_vtable_names = arguments.Flag(kKeepVtableSymbolsOption);
  ASSIGN_OR_RETURN(output.shape_.format.indexed_version, ChosenIndexedVersion(arguments));
  ASSIGN_OR_RETURN(output.shape_.wanted,
                   ops::ParseNameFilter(arguments.Value(kFunctionOption).value_or("")));
  ASSIGN_OR_RETURN(output.shape_.unwanted,
                   ops::ParseNameFilter(arguments.Value(kNoFunctionOption).value_or("")));
  if (!output.shape_.format.text) {
    RETURN_IF_ERROR(RefuseBinaryOnTerminal(output.path_, "-o FILE or --text"));
  }
  return output;
}

Status MergeOutput::Write(const ops::MergeResult& result) const {
  PrintFindings(result.findings.list());
  RETURN_IF_ERROR(result.failure);
  if (result.writer != nullptr) {
    ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path_));
    if (file.IsHiddenUntilCommit()) {
      RETURN_IF_ERROR(result.writer->Write([&file](Bytes bytes) { return file.Write(bytes); }));
    } else {
      // Memory may run out between two pieces, and a pipe must then have got nothing.
      ASSIGN_OR_RETURN(const std::string whole, result.writer->ToString());
      RETURN_IF_ERROR(file.Write(whole));
    }
    return file.Commit();
  }
  return shape_.format.text ? WriteTextOutput(path_, *result.file) : WriteFile(path_, *result.file);
}

}  // namespace profvet
