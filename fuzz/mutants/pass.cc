// A plug-in for clang that builds a random share of all possible mutants of lib/ into a program,
// each behind the switch in switch.h. docs/mutants.md describes the kinds.
//
// It sees the code as the front end wrote it. Much of that has no counterpart in the source, such
// as the calls of destructors, so an instruction is mutated only if the source text at its line and
// column agrees with it.

#include <optional>
#include <string>
#include <vector>

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/PassPlugin.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/xxhash.h"

namespace profvet::mutants {
namespace {

using llvm::dyn_cast;
using llvm::Instruction;
using llvm::isa;
using llvm::StringRef;
using llvm::Value;

llvm::cl::opt<std::string> tree("mutant-tree", llvm::cl::desc("The folder that holds lib/"));
llvm::cl::opt<unsigned> seed("mutant-seed", llvm::cl::desc("Decides which mutants are built in"));
llvm::cl::opt<unsigned> one_of("mutant-one-of", llvm::cl::desc("Builds in one mutant of so many"),
                               llvm::cl::init(1));

struct Place {
  std::string name;  // lib/base/json.cc:12:7
  StringRef line;
  StringRef from_column;
};

class Sources {
 public:
  std::optional<Place> PlaceOf(const Instruction& instruction) {
    const llvm::DILocation* location = instruction.getDebugLoc().get();
    if (location == nullptr || location->getColumn() == 0) return std::nullopt;
    const auto [entry, is_new] = files_.try_emplace(location->getFilename());
    File& file = entry->second;
    if (is_new) Load(*location, file);
    if (location->getLine() - 1 >= file.lines.size()) return std::nullopt;
    const StringRef line = file.lines[location->getLine() - 1];
    return Place{
        llvm::formatv("{0}:{1}:{2}", file.name, location->getLine(), location->getColumn()), line,
        line.substr(location->getColumn() - 1)};
  }

 private:
  struct File {
    std::string name;
    std::unique_ptr<llvm::MemoryBuffer> text;
    llvm::SmallVector<StringRef, 0> lines;  // None, if it is not under lib/.
  };

  static void Load(const llvm::DILocation& location, File& file) {
    llvm::SmallString<256> path = location.getFilename();
    llvm::sys::fs::make_absolute(location.getDirectory(), path);
    llvm::sys::path::remove_dots(path, /*remove_dot_dot=*/true);
    if (!path.starts_with(tree + "/lib/")) return;
    auto text = llvm::MemoryBuffer::getFile(path);
    if (!text) llvm::report_fatal_error("cannot read " + path, /*gen_crash_diag=*/false);
    file.name = path.substr(tree.size() + 1);
    file.text = std::move(*text);
    file.text->getBuffer().split(file.lines, '\n');
  }

  llvm::StringMap<File> files_;
};

// All that a macro expands to is placed at its name.
bool IsMacro(StringRef text) {
  const StringRef name = text.take_while([](char c) { return llvm::isUpper(c) || c == '_'; });
  return name.size() > 3 && text.substr(name.size()).starts_with("(");
}

// The assignments and comparisons that the compiler writes are placed at the name of their class,
// or at `default`.
bool IsWrittenByTheCompiler(const Place& place) {
  const StringRef before = place.line.drop_back(place.from_column.size());
  return before.ends_with("struct ") || before.ends_with("class ") ||
         place.line.contains("= default;");
}

// A local constant is stored, but its uses have its value built in, so a change would do nothing.
bool DefinesAConstant(const Place& place) { return place.line.ltrim().starts_with("constexpr "); }

bool IsAssignment(StringRef text) {
  static const llvm::Regex kAssignment(R"(^(([-+*/%|&^]|<<|>>)?= |\+\+|--))");
  return kAssignment.match(text);
}

bool IsConstructorOrDestructor(const llvm::Function& function) {
  const std::string name = function.getName().str();
  llvm::ItaniumPartialDemangler demangler;
  return !demangler.partialDemangle(name.c_str()) && demangler.isCtorOrDtor();
}

// Whether it is an assignment, or a call for its effect alone.
bool IsStatement(const Instruction& instruction, StringRef text) {
  if (isa<llvm::StoreInst>(instruction)) {
    // The store that keeps a temporary, as in `list = {1}`, may be placed at the sign too.
    return IsAssignment(text) && !instruction.getOperand(1)->getName().contains("tmp");
  }
  if (isa<llvm::MemIntrinsic>(instruction)) {
    return text.starts_with("std::mem") || text.starts_with("mem") ||
           (IsAssignment(text) && !instruction.getOperand(0)->getName().contains("tmp"));
  }
  const auto* call = dyn_cast<llvm::CallBase>(&instruction);
  if (call == nullptr || isa<llvm::IntrinsicInst>(call) || !call->use_empty()) return false;
  if (call->hasStructRetAttr() || call->doesNotReturn() || call->isInlineAsm()) return false;
  const llvm::Function* callee = call->getCalledFunction();
  if (callee == nullptr) return true;
  // The steps of a range-based loop are placed at its colon, and a function's clean-up at its last
  // brace. The others are the compiler's own too.
  return !text.starts_with(":") && !text.starts_with("}") && !IsConstructorOrDestructor(*callee) &&
         !callee->getName().starts_with("__cxa_") && !callee->getName().starts_with("_Zd");
}

// The front end names the blocks and values that stand for the source's conditions.
bool IsCondition(const Instruction& instruction, StringRef text) {
  if (isa<llvm::SelectInst>(instruction)) return instruction.getName().starts_with("cond");
  const auto* branch = dyn_cast<llvm::BranchInst>(&instruction);
  if (branch == nullptr || !branch->isConditional() || text.starts_with(":")) return false;
  static const llvm::Regex kTaken(R"(^(if\.|land\.|lor\.|cond\.|while\.body))");
  return kTaken.match(branch->getSuccessor(0)->getName());
}

bool IsWrittenIn(StringRef line, const llvm::ConstantInt& constant) {
  std::string spelling = llvm::formatv("{0}|0x0*{1:x-}", constant.getValue().getLimitedValue(),
                                       constant.getValue().getLimitedValue());
  if (constant.getBitWidth() <= 8 && constant.getZExtValue() < 2) {
    spelling += constant.isZero() ? "|false" : "|true";
  }
  return llvm::Regex("(^|[^a-zA-Z0-9_])(" + spelling + ")([^a-zA-Z0-9_]|$)").match(line);
}

struct Replacement {
  unsigned opcode;
  StringRef sign;
  Instruction::BinaryOps new_opcode;
  StringRef new_sign;
};
constexpr Replacement kReplacements[] = {
    {Instruction::Add, "+", Instruction::Sub, "-"},
    {Instruction::Add, "--", Instruction::Sub, "++"},
    {Instruction::Sub, "-", Instruction::Add, "+"},
    {Instruction::Mul, "*", Instruction::Add, "+"},
    {Instruction::UDiv, "/", Instruction::Mul, "*"},
    {Instruction::SDiv, "/", Instruction::Mul, "*"},
    {Instruction::URem, "%", Instruction::UDiv, "/"},
    {Instruction::SRem, "%", Instruction::SDiv, "/"},
    {Instruction::Shl, "<<", Instruction::LShr, ">>"},
    {Instruction::LShr, ">>", Instruction::Shl, "<<"},
    {Instruction::AShr, ">>", Instruction::Shl, "<<"},
    {Instruction::And, "&", Instruction::Or, "|"},
    {Instruction::Or, "|", Instruction::And, "&"},
    {Instruction::Xor, "^", Instruction::Or, "|"},
    {Instruction::FAdd, "+", Instruction::FSub, "-"},
    {Instruction::FSub, "-", Instruction::FAdd, "+"},
    {Instruction::FMul, "*", Instruction::FDiv, "/"},
    {Instruction::FDiv, "/", Instruction::FMul, "*"},
};

// Builds in those mutants of one instruction that the seed draws.
class Mutator {
 public:
  Mutator(Instruction& instruction, Place place)
      : instruction_(instruction), place_(std::move(place)), builder_(&instruction) {}

  void Run() {
    const StringRef text = place_.from_column;
    if (IsMacro(text) || IsWrittenByTheCompiler(place_) || DefinesAConstant(place_)) return;
    if (instruction_.getType()->isVectorTy()) return;
    if (IsCondition(instruction_, text)) {
      NegateCondition();
    } else if (auto* comparison = dyn_cast<llvm::CmpInst>(&instruction_)) {
      ChangeComparison(*comparison);
    } else if (isa<llvm::BinaryOperator>(instruction_)) {
      ChangeArithmetic();
    } else if (isa<llvm::StoreInst, llvm::CallBase, llvm::ReturnInst>(instruction_)) {
      const bool is_statement = IsStatement(instruction_, text);
      if (!isa<llvm::IntrinsicInst>(instruction_)) ChangeConstants(/*named_too=*/false);
      if (is_statement) DropStatement();
    }
  }

 private:
  // The copies of a template or an inline function get the same number, and so mutate together.
  // The script finds the list of mutants in the objects.
  std::optional<uint32_t> Draw(const std::string& change) {
    const std::string title = place_.name + " " + change;
    const uint64_t hash = llvm::xxh3_64bits(std::to_string(seed) + title);
    const auto id = static_cast<uint32_t>(hash >> 33);
    if (hash % one_of != 0 || id == 0) return std::nullopt;
    instruction_.getModule()->appendModuleInlineAsm(
        llvm::formatv(".pushsection .mutants,\"MS\",@progbits,1\n.asciz \"@mutant {0} {1}\"\n"
                      ".popsection",
                      id, title)
            .str());
    return id;
  }

  Value* IsOn(uint32_t id, Value* differs) {
    llvm::Function* is_on = instruction_.getModule()->getFunction("ProfvetMutantIsOn");
    return builder_.CreateCall(is_on, {builder_.getInt32(id), differs});
  }

  Value* Choose(uint32_t id, Value* mutated, Value* original) {
    Value* differs = original->getType()->isFloatingPointTy()
                         ? builder_.CreateFCmpUNE(mutated, original)
                         : builder_.CreateICmpNE(mutated, original);
    return builder_.CreateSelect(IsOn(id, differs), mutated, original);
  }

  void ReplaceResult(uint32_t id, Value* mutated) {
    Value* original = builder_.Insert(instruction_.clone());
    instruction_.replaceAllUsesWith(Choose(id, mutated, original));
  }

  void NegateCondition() {
    const auto id = Draw("negate the condition");
    if (!id) return;
    Value* condition = instruction_.getOperand(0);
    instruction_.setOperand(0, builder_.CreateXor(condition, IsOn(*id, builder_.getTrue())));
  }

  void ChangeComparison(llvm::CmpInst& comparison) {
    static const llvm::StringMap<StringRef> kNewSigns = {{"<", "<="}, {"<=", "<"},  {">", ">="},
                                                         {">=", ">"}, {"==", "!="}, {"!=", "=="}};
    const auto sign = kNewSigns.find(place_.from_column.split(' ').first);
    // A comparison of objects yields a number, which is then compared with 0 in the same place.
    if (sign == kNewSigns.end() || comparison.getName().starts_with("tobool")) return;
    ChangeConstants(/*named_too=*/true);
    const auto id = Draw(llvm::formatv("change {0} to {1}", sign->first(), sign->second));
    if (!id) return;
    const auto predicate = comparison.isEquality() ? comparison.getInversePredicate()
                                                   : comparison.getFlippedStrictnessPredicate();
    ReplaceResult(
        *id, builder_.CreateCmp(predicate, comparison.getOperand(0), comparison.getOperand(1)));
  }

  void ChangeArithmetic() {
    // These are steps within arithmetic on pointers.
    const StringRef name = instruction_.getName();
    if (name.starts_with("idx.") || name.starts_with("sub.ptr.div")) return;
    for (const Replacement& replacement : kReplacements) {
      if (replacement.opcode != instruction_.getOpcode()) continue;
      if (!place_.from_column.starts_with(replacement.sign)) continue;
      ChangeConstants(/*named_too=*/true);
      const auto id =
          Draw(llvm::formatv("change {0} to {1}", replacement.sign, replacement.new_sign));
      if (!id) return;
      Value* mutated = builder_.CreateBinOp(replacement.new_opcode, instruction_.getOperand(0),
                                            instruction_.getOperand(1));
      // A shift by too much must give some value, or the optimiser could drop the original too.
      ReplaceResult(*id, builder_.CreateFreeze(mutated));
    }
  }

  // An operator's constants all come from the source. A call or a store may have others, such as
  // default arguments, so there the line must spell the number out.
  void ChangeConstants(bool named_too) {
    for (llvm::Use& operand : instruction_.operands()) {
      auto* constant = dyn_cast<llvm::ConstantInt>(operand.get());
      if (constant == nullptr || !(named_too || IsWrittenIn(place_.line, *constant))) continue;
      if (isa<llvm::StoreInst>(instruction_) && IsBookkeeping(*instruction_.getOperand(1)))
        continue;
      // A bool is stored as a byte, which must stay 0 or 1.
      const bool flips = constant->getBitWidth() <= 8 && constant->isOne();
      const llvm::APInt changed = flips ? constant->getValue() - 1 : constant->getValue() + 1;
      const bool is_signed = constant->getBitWidth() > 8;
      const auto id = Draw(llvm::formatv("change {0} to {1}",
                                         llvm::toString(constant->getValue(), 10, is_signed),
                                         llvm::toString(changed, 10, is_signed)));
      if (id) operand.set(Choose(*id, builder_.getInt(changed), constant));
    }
  }

  // Whether the compiler made this variable to remember which destructors to run.
  static bool IsBookkeeping(const Value& variable) {
    return variable.getName().starts_with("cleanup") || variable.getName().starts_with("nrvo");
  }

  void DropStatement() {
    const auto id = Draw("drop the statement");
    if (!id) return;
    Value* is_on = IsOn(*id, builder_.getTrue());
    llvm::BasicBlock* before = instruction_.getParent();
    llvm::BasicBlock* statement = before->splitBasicBlock(&instruction_);
    auto* invoke = dyn_cast<llvm::InvokeInst>(&instruction_);
    llvm::BasicBlock* after =
        invoke ? invoke->getNormalDest() : statement->splitBasicBlock(instruction_.getNextNode());
    before->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(before);
    builder_.CreateCondBr(is_on, after, statement);
  }

  Instruction& instruction_;
  Place place_;
  llvm::IRBuilder<> builder_;
};

struct MutantPass : llvm::PassInfoMixin<MutantPass> {
  static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager&) {
    Sources sources;
    std::vector<std::pair<Instruction*, Place>> found;
    for (llvm::Function& function : module) {
      for (Instruction& instruction : llvm::instructions(function)) {
        if (auto place = sources.PlaceOf(instruction)) found.emplace_back(&instruction, *place);
      }
    }
    for (auto& [instruction, place] : found) Mutator(*instruction, std::move(place)).Run();
    return llvm::PreservedAnalyses::none();
  }
};

}  // namespace
}  // namespace profvet::mutants

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "profvet-mutants", "1", [](llvm::PassBuilder& builder) {
            builder.registerPipelineStartEPCallback(
                [](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
                  passes.addPass(profvet::mutants::MutantPass());
                });
          }};
}
