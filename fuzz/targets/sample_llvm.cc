// Property: libLLVM and profvet read each other's sample profiles alike, and agree on summaries,
// nesting, flattening, cold contexts and the top-down order.

#include "fuzz/harness/target.h"
#include "fuzz/oracle/sample.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/contexts/call_graph.h"
#include "sample/contexts/transforms.h"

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
    sample::Nest(profile, false, conflicts);
    llvm.Nest();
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

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  Random steps(random.U64());
  SampleShape shape = PlainSampleShape(random);
  shape.oddities.recursion = shape.contexts && random.OneIn(2);
  shape.most_records = 16;
  sample::WriteOptions options = GenerateWriteOptions(random, {shape.contexts, shape.probes});
  options.md5 &= options.encoding == sample::Encoding::kExtBinary;
  Profile profile = GenerateSampleProfile(random, shape);
  const std::string file = MustWriteSamples(profile, options);
  profile.records = WhatSurvives(profile, options);

  LlvmSampleProfile llvm(file);
  RequireOk(llvm.status(), "LLVM reads what profvet writes");
  RequireSame(SampleFacts(llvm.Records()), SampleFacts(profile.records),
              "LLVM reads the same content");
  Require(llvm.Summarize() == sample::Summarize(profile), "the summary is LLVM's");

  // LLVM's extbinary keeps attributes only in these two kinds of profile.
  if (shape.contexts || profile.traits.pre_inlined || !shape.attributes) {
    const sample::WriteOptions theirs{.md5 = options.md5 || steps.OneIn(2),
                                      .compress = steps.OneIn(2)};
    RequireSame(SampleFacts(MustReadSamples(llvm.WriteExtBinary(theirs)).records),
                SampleFacts(WhatSurvives(profile, theirs)), "profvet reads what LLVM writes");
  }
  CheckTransformation(std::move(profile), llvm, shape, steps);
}

const Registration kTarget({.name = "sample_llvm",
                            .covers = "lib/sample/.*/(transforms|summary|call_graph)",
                            .run = Check,
                            .largest_input = 1024});

}  // namespace
}  // namespace profvet::fuzz::sample_llvm
