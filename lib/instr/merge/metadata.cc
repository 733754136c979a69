#include "instr/merge/metadata.h"

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/md5.h"
#include "base/saturating.h"
#include "instr/merge/rules.h"

namespace profvet::merge {

void Metadata::AddInput(const instr::Profile& profile, const Clues& clues, uint32_t input,
                        uint64_t weight) {
  AddSymbols(profile.binary_ids, profile.vtable_names);
  const std::scoped_lock lock(mutex_);
  const Sources source(input, 1);
  flags_ |= profile.flags;
  ((profile.flags & format::kIrLevel) != 0 ? ir_level_ : front_end_).Add(source);
  if (profile.origin.declares_front_end) declared_front_end_.Add(source);
  if ((profile.flags & format::kFunctionEntryOnly) != 0) entry_only_.Add(source);
  if ((profile.flags & (format::kEntryFirst | format::kLoopEntries)) != 0) {
    with_extra_counters_.Add(source);
  }
  votes_.Add(profile.origin, profile.flags, clues);
  trace_stream_size_ = SaturatingAdd(trace_stream_size_, profile.trace_stream_size);
  for (instr::Trace trace : profile.traces) {
    if (profile.origin.encoding == instr::Encoding::kRaw) trace.weight = weight;
    AddTrace(std::move(trace), input);
  }
}

void Metadata::AddSymbols(const std::vector<std::string>& binary_ids,
                          const std::vector<instr::Name>& vtable_names) {
  const std::scoped_lock lock(mutex_);
  binary_ids_.insert(binary_ids.begin(), binary_ids.end());
  vtable_names_.insert(vtable_names.begin(), vtable_names.end());
}

void Metadata::AddTrace(instr::Trace trace, uint32_t input) {
  if (trace.name_refs.size() > limits_.longest_trace) trace.name_refs.resize(limits_.longest_trace);
  if (trace.name_refs.empty()) return;
  if ((!traces_.empty() && input != traced_input_) || traces_.size() >= limits_.most_traces) {
    in_file_order_.reset();
  }
  if (in_file_order_) in_file_order_->push_back(trace);
  traced_input_ = input;
  ByteWriter content;
  for (const uint64_t ref : trace.name_refs) content.U64(ref);
  const uint64_t occurrence = occurrences_[trace]++;
  traces_.insert({occurrence, Md5Hash(content.bytes()), std::move(trace)});
  if (traces_.size() <= limits_.most_traces) return;
  const auto last = std::prev(traces_.end());
  if (--occurrences_[last->trace] == 0) occurrences_.erase(last->trace);
  traces_.erase(last);
}

Status Metadata::Finish(PathOf path_of, instr::Profile& merged, Findings& findings) {
  merged.flags = flags_;
  merged.binary_ids.assign(binary_ids_.begin(), binary_ids_.end());
  merged.vtable_names.assign(vtable_names_.begin(), vtable_names_.end());
  if (in_file_order_) {
    merged.traces = *std::move(in_file_order_);
  } else {
    for (const RankedTrace& ranked : traces_) merged.traces.push_back(ranked.trace);
  }
  merged.trace_stream_size = trace_stream_size_;

  const auto clash = [&](Severity severity, const char* one, const Sources& ones, const char* other,
                         const Sources& others) {
    Finding finding(kMixedInstrumentation,
                    absl::StrCat(one, " profiles (", ones.Describe(path_of), ") are mixed with ",
                                 other, " profiles (", others.Describe(path_of), ")"));
    finding.severity = severity;
    return finding;
  };
  if (!entry_only_.empty() && !with_extra_counters_.empty()) {
    return clash(Severity::kError, "entry-only", entry_only_, "entry-first or loop-entry",
                 with_extra_counters_);
  }
  if (ir_level_.empty()) return {};
  if (!declared_front_end_.empty()) {
    return clash(Severity::kError, "front-end", declared_front_end_, "IR-level", ir_level_);
  }
  if (!front_end_.empty()) {
    findings.Add(clash(Severity::kWarning, "front-end", front_end_, "IR-level", ir_level_));
  }
  return {};
}

}  // namespace profvet::merge
