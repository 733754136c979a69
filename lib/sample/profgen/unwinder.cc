#include "sample/profgen/unwinder.h"

#include <algorithm>
#include <bit>

#include "base/saturating.h"
#include "base/threshold.h"

namespace profvet::sample::profgen {
namespace {

using program::InstructionKind;

constexpr size_t kFirstSteps = 512;

uint64_t Join(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

void AddIf(bool condition, uint64_t& sum, uint64_t more) {
  if (condition) sum = SaturatingAdd(sum, more);
}

// The value for `key`, from `compute` the first time. That must not use the same map.
template <typename Map, typename Compute>
auto Remembered(Map& map, typename Map::key_type key, Compute compute) {
  const auto [entry, is_new] = map.try_emplace(key);
  if (is_new) entry->second = compute();
  return entry->second;
}

}  // namespace

void Fit::Add(const Fit& other) {
  for (const auto count : {&Fit::branches_from_code, &Fit::misplaced_branches, &Fit::ranges,
                           &Fit::impossible_ranges}) {
    this->*count = SaturatingAdd(this->*count, other.*count);
  }
}

void Unwound::CallsOf(uint32_t stack, std::vector<uint64_t>& calls) const {
  calls.clear();
  for (; stacks[stack].call != kExternal; stack = stacks[stack].callers) {
    calls.push_back(stacks[stack].call);
  }
  std::ranges::reverse(calls);
}

Unwinder::Unwinder(const Code& code, StackUse stack_use)
    : code_(code), extent_(code.extent()), stack_use_(stack_use) {
  Forget();
}

void Unwinder::Forget() {
  steps_ = std::vector<Step>(std::bit_ceil(Threshold(kFirstSteps) * 2));
  steps_used_ = 0;
  stacks_.assign(kLostStack + 1, {});
  stack_after_call_.clear();
  stack_after_frame_.clear();
}

uint64_t Unwinder::AddressOf(Offset offset) const {
  return offset == kOutside ? kExternal : extent_.address + offset;
}

Code::Point Unwinder::PointAt(Offset offset) {
  if (offset == kOutside) return {};
  return Remembered(points_, offset, [&] { return code_.At(AddressOf(offset)); });
}

bool Unwinder::FallsThrough(Offset start, Offset end) {
  return Remembered(falls_through_, Join(start, end),
                    [&] { return code_.FallsThrough(AddressOf(start), AddressOf(end)); });
}

bool Unwinder::InPrologueOrEpilogue(Offset offset) {
  return offset != kOutside && Remembered(in_prologue_or_epilogue_, offset, [&] {
           return code_.InPrologueOrEpilogue(AddressOf(offset));
         });
}

uint32_t Unwinder::Push(uint32_t stack, uint64_t call) {
  return Remembered(stack_after_call_, {stack, call}, [&] {
    stacks_.push_back({stack, call});
    return stacks_.size() - 1;
  });
}

// Frames outside the program count as one, and as none if they are outermost. A return address that
// follows no call shows that the walk of the stack went astray there.
uint32_t Unwinder::PushFrame(uint32_t stack, Offset return_address) {
  return Remembered(stack_after_frame_, Join(stack, return_address), [&] {
    const Code::Point point = PointAt(return_address);
    if (!point.starts_instruction) {
      return stacks_[stack].call == kExternal ? stack : Push(stack, kExternal);
    }
    return point.call_before == 0 ? kEmptyStack : Push(stack, point.call_before);
  });
}

uint32_t Unwinder::CallersOf(const RawSample& sample, uint64_t start) {
  uint32_t stack = kEmptyStack;
  for (size_t i = sample.stack.size() - 1; i > 0; --i) {
    stack = PushFrame(stack, OffsetOf(sample.stack[i], start));
  }
  const bool joins_leaf = stacks_[stack].call == kExternal &&
                          !PointAt(OffsetOf(sample.stack[0], start)).starts_instruction;
  return joins_leaf ? stacks_[stack].callers : stack;
}

uint32_t Unwinder::StackBefore(uint32_t stack, Offset from, Offset to) {
  const InstructionKind kind = PointAt(from).kind;
  const uint64_t call_before = PointAt(to).call_before;
  if (kind == InstructionKind::kReturn || (from == kOutside && call_before != 0)) {
    return Push(stack, call_before != 0 ? call_before : kExternal);
  }
  // A stack that was taken in a prologue or was cut short may lack the frame of this call.
  const bool is_call = kind == InstructionKind::kCall || from == kOutside;
  return is_call && stacks_[stack].call == AddressOf(from) ? stacks_[stack].callers : stack;
}

Unwinder::Effect Unwinder::Undo(State state, Offset from, Offset to) {
  if (!PointAt(from).starts_instruction) from = kOutside;
  if (!PointAt(to).starts_instruction) to = kOutside;
  if (from == kOutside && to == kOutside) return {state};
  Effect effect{.after = {state.stack, from}, .has_branch = to != kOutside};
  const Offset end = state.newer_source;
  effect.has_range = end != kNoBranch && (to != kOutside || end != kOutside);
  effect.range_ran = effect.has_range && to != kOutside && end != kOutside && FallsThrough(to, end);
  if (stack_use_ != StackUse::kContexts) return effect;
  const bool lost = state.stack == kLostStack || effect.has_range != effect.range_ran;
  effect.after.stack = lost ? kLostStack : StackBefore(state.stack, from, to);
  return effect;
}

[[gnu::always_inline]] inline Unwinder::Step& Unwinder::SlotFor(State before, Offset from,
                                                                Offset to) {
  const uint64_t mixed =
      (Join(from, to) * 0x9e3779b97f4a7c15 + Join(before.stack, before.newer_source)) *
      0xd6e8feb86659fd93;
  const size_t mask = steps_.size() - 1;
  for (size_t slot = mixed >> std::countl_zero(mask);; slot = (slot + 1) & mask) {
    Step& step = steps_[slot];
    if ((step.before == before && step.from == from && step.to == to) || step.count == 0) {
      return step;
    }
  }
}

Unwinder::State Unwinder::AddStep(Step step) {
  if (2 * ++steps_used_ > steps_.size()) {
    for (const Step& old : std::exchange(steps_, std::vector<Step>(2 * steps_.size()))) {
      if (old.count != 0) SlotFor(old.before, old.from, old.to) = old;
    }
  }
  step.after = Undo(step.before, step.from, step.to).after;
  SlotFor(step.before, step.from, step.to) = step;
  return step.after;
}

Fate Unwinder::Add(const RawSample& sample, uint64_t bias) {
  const uint64_t start = extent_.address + bias;
  State state;
  if (stack_use_ != StackUse::kNone) {
    if (sample.stack.empty()) return Fate::kNoStack;
    if (InPrologueOrEpilogue(OffsetOf(sample.stack[0], start))) return Fate::kPrologueOrEpilogue;
    if (stack_use_ == StackUse::kContexts) state.stack = CallersOf(sample, start);
  }
  const uint64_t repeats = sample.repeats;
  for (const Branch& branch : sample.branches) {
    const Offset from = OffsetOf(branch.from, start);
    const Offset to = OffsetOf(branch.to, start);
    if (from == kOutside && to == kOutside) continue;
    Step& step = SlotFor(state, from, to);
    if (step.count == 0) [[unlikely]] {
      state = AddStep({.before = state, .from = from, .to = to, .count = repeats});
      continue;
    }
    step.count = SaturatingAdd(step.count, repeats);
    state = step.after;
  }
  return state.newer_source == kNoBranch ? Fate::kOutsideProgram : Fate::kUsed;
}

Unwound Unwinder::Take() {
  Unwound unwound;
  unwound.ranges.reserve(steps_used_);
  unwound.branches.reserve(steps_used_);
  Fit& fit = unwound.fit;
  for (const Step& step : steps_) {
    if (step.count == 0) continue;
    const Effect effect = Undo(step.before, step.from, step.to);
    const Code::Point source = PointAt(step.from);
    AddIf(source.in_code, fit.branches_from_code, step.count);
    AddIf(source.in_code && source.kind == InstructionKind::kOther, fit.misplaced_branches,
          step.count);
    AddIf(effect.has_range, fit.ranges, step.count);
    AddIf(effect.has_range && !effect.range_ran, fit.impossible_ranges, step.count);
    const uint64_t target = AddressOf(step.to);
    if (effect.range_ran) {
      unwound.ranges.push_back(
          {step.before.stack, {target, AddressOf(step.before.newer_source), step.count}});
    }
    if (effect.has_branch) {
      const Offset from = effect.after.newer_source;
      unwound.branches.push_back({from == kOutside ? kEmptyStack : effect.after.stack,
                                  {AddressOf(from), target, step.count}});
    }
  }
  unwound.stacks = std::move(stacks_);
  Forget();
  return unwound;
}

}  // namespace profvet::sample::profgen
