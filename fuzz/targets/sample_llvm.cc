// Property: libLLVM and profvet read each other's sample profiles alike, show and write the same
// bytes, and agree on summaries, nesting, flattening, cold contexts and the top-down order.

#include "fuzz/harness/target.h"
#include "fuzz/oracle/sample.h"
#include "fuzz/sample/gcc_file.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/contexts/call_graph.h"
#include "sample/contexts/transforms.h"
#include "sample/io/show.h"

namespace profvet::fuzz::sample_llvm {
namespace {

using sample::Profile;

// Where records meet, LLVM keeps the attributes and vtables of whichever its hash table has first.
void ForgetWhatHashOrderDecides(sample::Samples& samples, const SampleShape& shape) {
  samples.attributes = 0;
  if (!shape.contexts) samples.vtables.clear();
  for (sample::Inlinee& inlinee : samples.inlinees) {
    ForgetWhatHashOrderDecides(inlinee.samples, shape);
  }
}

void CheckTransformation(Profile profile, LlvmSampleProfile& llvm, const SampleShape& shape,
                         Random& random) {
  sample::Conflicts conflicts;
  const uint64_t choice = random.Below(3);
  const bool nests = choice == 0 && shape.contexts;
  const uint64_t weak = random.Below(50);
  const sample::CallGraph graph = shape.contexts ? CallGraphOf(sample::ContextTrie(profile.records))
                                                 : CallGraphOf(profile.records);
  Require(llvm.TopDownOrder(weak) == sample::TopDownOrder(graph, weak),
          "the top-down order is LLVM's");
  if (nests) {
    const bool copy_to_base = random.OneIn(2);
    sample::Nest(profile, copy_to_base, conflicts);
    llvm.Nest(copy_to_base);
  } else if (choice == 1 && shape.contexts) {
    const sample::ColdContexts cold{random.Below(600), !random.OneIn(3), random.OneIn(2),
                                    random.Between(1, 3)};
    sample::ReduceColdContexts(profile, cold, conflicts);
    llvm.ReduceColdContexts(cold);
  } else {
    sample::Flatten(profile, conflicts);
    llvm.Flatten();
  }
  std::vector<sample::Record> theirs = llvm.Records();
  if (!nests && (shape.attributes || (shape.vtables && !shape.contexts))) {
    for (auto* records : {&profile.records, &theirs}) {
      for (sample::Record& record : *records) ForgetWhatHashOrderDecides(record.samples, shape);
    }
  }
  RequireSame(SampleFacts(profile.records), SampleFacts(theirs),
              "a transformation gives LLVM's result");
}

void CheckShown(const sample::ParsedFile& file, const LlvmSampleProfile& llvm) {
  RequireSame(
      ShowFunctions(file.profile) + ShowSymbolList(file.profile) + ShowSummary(file.summary()),
      llvm.Show(), "the functions and the summary are shown as by LLVM");
  if (!file.md5) RequireSame(ShowAsJson(file.profile), llvm.ShowAsJson(), "the JSON is LLVM's");
  if (file.sections.empty()) return;
  RequireSame(sample::ShowSections(file.sections, file.size), llvm.ShowSections(),
              "the sections are LLVM's");
}

void CheckWritten(Profile profile, const LlvmSampleProfile& llvm, const SampleShape& shape,
                  Random& random) {
  using enum sample::Encoding;
  // LLVM writes metadata in the order of a hash table, and in text the vtables of inlinees twice.
  const bool has_metadata = shape.contexts || shape.probes || shape.attributes;
  sample::WriteOptions options{has_metadata ? kText : random.Pick({kText, kRawBinary, kExtBinary})};
  if (options.encoding == kText && shape.vtables && !shape.contexts) return;
  options.split_layout = options.encoding == kExtBinary && random.OneIn(2);
  options.vtables = options.encoding == kExtBinary && random.OneIn(2);
  profile.traits.partial = false;
  profile.symbol_list.clear();
  const size_t whole = MustWriteSamples(profile, options).size();
  const size_t limit =
      options.encoding == kText ? random.Pick({whole, whole - 1, random.Between(1, whole)}) : 0;
  Findings ignored;
  const auto ours = sample::WriteWithin(limit > 0 ? limit : whole, profile, options, ignored);
  RequireSame(ours.ok() ? *ours : "too large", llvm.Write(options, limit).value_or("too large"),
              "the written bytes are LLVM's");
}

void CheckGcc(Random& random) {
  const std::string file = GenerateGccFile([&](uint64_t limit) { return random.Below(limit); });
  const LlvmSampleProfile llvm(file);
  RequireOk(llvm.status(), "LLVM reads GCC's format");
  RequireSame(SampleFacts(MustReadSamples(file).records), SampleFacts(llvm.Records()),
              "GCC's format is read as by LLVM");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  Random steps(random.U64());
  if (steps.OneIn(8)) return CheckGcc(random);
  SampleShape shape = PlainSampleShape(random);
  shape.oddities.recursion = shape.contexts && random.OneIn(2);
  shape.most_records = 16;
  sample::WriteOptions options = GenerateWriteOptions(random, {shape.contexts, shape.probes});
  options.md5 &= options.encoding == sample::Encoding::kExtBinary;
  Profile profile = GenerateSampleProfile(random, shape);
  profile.traits.partial = steps.OneIn(2);
  profile.traits.flow_sensitive = steps.OneIn(2);
  if (steps.OneIn(2)) profile.symbol_list = {"a", "b"};
  const std::string file = MustWriteSamples(profile, options);
  profile.records = WhatSurvives(profile, options);

  LlvmSampleProfile llvm(file);
  RequireOk(llvm.status(), "LLVM reads what profvet writes");
  RequireSame(SampleFacts(llvm.Records()), SampleFacts(profile.records),
              "LLVM reads the same content");
  Require(llvm.Summarize() == sample::Summarize(profile), "the summary is LLVM's");
  Findings ignored;
  const sample::ParsedFile parsed = RequireOk(sample::Read(file, ignored), "the file is read");
  if (steps.OneIn(2)) {
    CheckShown(parsed, llvm);
  } else if (!parsed.md5) {
    CheckWritten(parsed.profile, llvm, shape, steps);
  }

  // LLVM's extbinary keeps attributes only in these two kinds of profile.
  if (shape.contexts || profile.traits.pre_inlined || !shape.attributes) {
    const sample::WriteOptions theirs{.md5 = options.md5 || steps.OneIn(2),
                                      .compress = steps.OneIn(2)};
    RequireSame(SampleFacts(MustReadSamples(llvm.Write(theirs).value_or("")).records),
                SampleFacts(WhatSurvives(profile, theirs)), "profvet reads what LLVM writes");
  }
  CheckTransformation(std::move(profile), llvm, shape, steps);
}

const Registration kTarget(
    {.name = "sample_llvm",
     .covers = "lib/sample/.*/(transforms|summary|call_graph|show|writer|gcc_reader)",
     .run = Check,
     .largest_input = 1024});

}  // namespace
}  // namespace profvet::fuzz::sample_llvm
