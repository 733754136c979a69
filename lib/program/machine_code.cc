#include "program/machine_code.h"

#include <algorithm>
#include <utility>

#include "program/code_symbols.h"
#include "program/rules.h"

namespace profvet::program {

Result<std::unique_ptr<MachineCode>> MachineCode::Read(const ObjectFile& file,
                                                       const ObjectFile* debug_file) {
  ASSIGN_OR_RETURN(const InstructionDecoder decoder, DecoderFor(file.processor()).In(file.path()));
  ASSIGN_OR_RETURN(const CodeSymbols symbols, ReadCodeSymbols(file, debug_file));
  std::vector<uint64_t> starts;
  starts.reserve(symbols.list.size());
  for (const Symbol& symbol : symbols.list) starts.push_back(symbol.address);
  std::ranges::sort(starts);
  starts.erase(std::ranges::unique(starts).begin(), starts.end());

  std::vector<const Section*> sections;
  for (const Section& section : file.sections()) {
    if (section.executable && section.name != ".plt") sections.push_back(&section);
  }
  std::ranges::stable_sort(sections, {}, &Section::address);

  std::unique_ptr<MachineCode> code(new MachineCode(decoder));
  code->sections_.reserve(sections.size());  // The stretches point into these strings.
  uint64_t end = 0;
  for (const Section* section : sections) {
    if (!section->stored) return OnlyDebugInfo(file.path(), "machine code");
    if (section->address < end) continue;  // Overlays cannot be told apart by address.
    ASSIGN_OR_RETURN(std::string content, file.Read(section));
    const Bytes bytes = code->sections_.emplace_back(std::move(content));
    if (__builtin_add_overflow(section->address, bytes.size(), &end)) {
      return BadBinary(file.path(), "has code that reaches past the highest address");
    }
    auto start = std::ranges::lower_bound(starts, section->address);
    for (; start != starts.end() && *start < end; ++start) {
      const uint64_t stop = start + 1 == starts.end() ? end : std::min(start[1], end);
      code->stretches_.push_back({*start, bytes.substr(*start - section->address, stop - *start)});
    }
  }
  code->decoded_ = std::vector<std::atomic<const Instructions*>>(code->stretches_.size());
  return code;
}

MachineCode::~MachineCode() {
  for (const auto& instructions : decoded_) delete instructions.load();
}

size_t MachineCode::CountStartingUpTo(uint64_t address) const {
  return std::ranges::upper_bound(stretches_, address, {}, &Stretch::address) - stretches_.begin();
}

// Two threads may decode one stretch at once. The first to finish publishes its result.
absl::Span<const Instruction> MachineCode::Decoded(size_t stretch) const {
  const Instructions* published = decoded_[stretch].load(std::memory_order_acquire);
  if (published != nullptr) return *published;

  constexpr size_t kUsualLength = 4;
  const auto [address, bytes] = stretches_[stretch];
  auto instructions = std::make_unique<Instructions>();
  instructions->reserve(bytes.size() / kUsualLength + 1);
  for (size_t at = 0; at < bytes.size();) {
    const std::optional<Instruction> instruction = decoder_(bytes.substr(at), address + at);
    if (instruction) instructions->push_back(*instruction);
    at += instruction ? instruction->length : 1;
  }
  if (decoded_[stretch].compare_exchange_strong(published, instructions.get())) {
    published = instructions.release();
  }
  return *published;
}

absl::Span<const Instruction> MachineCode::StretchAt(uint64_t address) const {
  const size_t count = CountStartingUpTo(address);
  if (count == 0) return {};
  const Stretch& stretch = stretches_[count - 1];
  if (address - stretch.address >= stretch.bytes.size()) return {};
  return Decoded(count - 1);
}

const Instruction* MachineCode::At(uint64_t address) const {
  const absl::Span<const Instruction> run = StretchAt(address);
  const auto* found = std::ranges::lower_bound(run, address, {}, &Instruction::address);
  return found != run.end() && found->address == address ? found : nullptr;
}

const Instruction* MachineCode::Before(uint64_t address) const {
  if (address == 0) return nullptr;
  for (size_t count = CountStartingUpTo(address - 1); count > 0; --count) {
    const absl::Span<const Instruction> run = Decoded(count - 1);
    const auto* after = std::ranges::lower_bound(run, address, {}, &Instruction::address);
    if (after != run.begin()) return after - 1;
  }
  return nullptr;
}

absl::Span<const Instruction> MachineCode::From(uint64_t address) const {
  for (size_t i = std::max<size_t>(CountStartingUpTo(address), 1) - 1; i < stretches_.size(); ++i) {
    const absl::Span<const Instruction> run = Decoded(i);
    const auto* first = std::ranges::lower_bound(run, address, {}, &Instruction::address);
    if (first != run.end()) return run.subspan(first - run.begin());
  }
  return {};
}

}  // namespace profvet::program
