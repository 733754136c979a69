#include "sample/profgen/profiled_program.h"

#include <algorithm>
#include <filesystem>

#include "base/rules.h"
#include "base/saturating.h"
#include "os/descriptor.h"
#include "program/debug_link.h"

namespace profvet::sample::profgen {
namespace {

uint64_t PageOf(uint64_t address) { return address / kSmallestPage * kSmallestPage; }

bool NeverFallsThrough(const program::Instruction& instruction) {
  using enum program::InstructionKind;
  return instruction.kind == kCall || instruction.kind == kReturn || instruction.kind == kJump;
}

}  // namespace

Result<std::unique_ptr<ProfiledProgram>> ProfiledProgram::Open(const ProgramOptions& options) {
  std::unique_ptr<ProfiledProgram> self(new ProfiledProgram);
  ASSIGN_OR_RETURN(self->file_, program::OpenObject(options.path));
  const program::ObjectFile& file = *self->file_;
  RETURN_IF_ERROR(self->ReadImage());
  if (options.debug_path) {
    ASSIGN_OR_RETURN(self->debug_file_, program::OpenObject(*options.debug_path));
    const Bytes debug_id = self->debug_file_->build_id();
    if (!debug_id.empty() && !file.build_id().empty() && debug_id != file.build_id()) {
      return FileFinding(kUsage, *options.debug_path,
                         "the debug file has another build ID than the program");
    }
  } else if (file.FindSection(".symtab") == nullptr) {
    ASSIGN_OR_RETURN(self->debug_file_, program::FindDebugFile(file));
  }
  ASSIGN_OR_RETURN(self->machine_code_, program::MachineCode::Read(file, self->debug_file_.get()));
  for (const program::ObjectFile* each : {self->file_.get(), self->debug_file_.get()}) {
    if (each == nullptr) continue;
    ASSIGN_OR_RETURN(const program::Symbol* mark, each->FindSymbol("__llvm_fs_discriminator__"));
    self->flow_sensitive_ |= mark != nullptr;
  }
  self->has_probes_ = !options.ignore_probes && program::PseudoProbes::ArePresentIn(file);
  self->functions_from_symbols_ = self->has_probes_ && options.functions_from_symbols;
  return self;
}

Status ProfiledProgram::ReadImage() {
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  for (const program::Segment& segment : file_->segments()) {
    if (!segment.executable || segment.file_size == 0) continue;
    image_.code_segments.push_back(segment);
    start = std::min(start, segment.address);
    end = std::max(end, SaturatingAdd(segment.address, segment.file_size));
  }
  if (image_.code_segments.empty()) {
    Finding finding = FileFinding(kUnsupported, path(), "the file has no code that can be loaded");
    finding.remedy = "Name the linked ELF program or library. A debug file goes to --debug-binary.";
    return finding;
  }
  if (end - start > kLargestCode) {
    return FileFinding(kLimitExceeded, path(), "the code spans more than 4 GiB");
  }
  image_.code = {start, end - start};
  image_.position_independent = PageOf(file_->segments()[0].address) == 0;
  image_.build_id = std::string(file_->build_id());
  std::error_code unresolved;
  for (const auto& name :
       {std::filesystem::path(path()), std::filesystem::canonical(path(), unresolved)}) {
    if (name.has_filename()) image_.file_names.push_back(name.filename());
  }
  return {};
}

// LLVM passes over a segment at address 0, and files must mean the same to both tools.
uint64_t ProfiledProgram::first_page() const {
  for (const program::Segment& segment : file_->segments()) {
    if (PageOf(segment.address) != 0) return PageOf(segment.address);
  }
  return 0;
}

uint64_t ProfiledProgram::first_code_page() const {
  return PageOf(image_.code_segments[0].address);
}

Status ProfiledProgram::Load() const {
  std::call_once(loading_, [this] { loaded_ = ReadFunctionsAndProbes().In(path()); });
  return loaded_;
}

Status ProfiledProgram::ReadFunctionsAndProbes() const {
  ASSIGN_OR_RETURN(
      functions_, program::FunctionMap::Read(*file_, {debug_file_.get(), functions_from_symbols_}));
  if (has_probes_) {
    ASSIGN_OR_RETURN(probes_, program::PseudoProbes::Read(*file_, debug_file_.get()));
  }
  return {};
}

Code::Point ProfiledProgram::At(uint64_t address) const {
  const program::Instruction* instruction = machine_code_->At(address);
  if (instruction == nullptr) return {.in_code = !machine_code_->StretchAt(address).empty()};
  const program::Instruction* before = machine_code_->Before(address);
  const bool after_call = before != nullptr && before->kind == program::InstructionKind::kCall;
  return {true, true, instruction->kind, after_call ? before->address : 0};
}

bool ProfiledProgram::FallsThrough(uint64_t start, uint64_t end) const {
  if (start > end) return false;
  for (auto run = machine_code_->From(start); !run.empty();
       run = machine_code_->From(run.back().end())) {
    for (const program::Instruction& instruction : run) {
      if (instruction.address >= end) return true;
      if (NeverFallsThrough(instruction)) return false;
    }
  }
  return true;
}

// As LLVM guesses: the first two instructions of a function, and the last two before it returns.
bool ProfiledProgram::InPrologueOrEpilogue(uint64_t address) const {
  const program::Instruction* instruction = machine_code_->At(address);
  if (instruction == nullptr || !Load().ok()) return false;
  const auto starts_function = [&](const program::Instruction* first) {
    const program::FunctionRange* range = first ? functions_->RangeAt(first->address) : nullptr;
    return range != nullptr && range->start == first->address;
  };
  const auto after = machine_code_->From(instruction->end());
  return instruction->kind == program::InstructionKind::kReturn ||
         (!after.empty() && after[0].kind == program::InstructionKind::kReturn) ||
         starts_function(instruction) || starts_function(machine_code_->Before(address));
}

}  // namespace profvet::sample::profgen
