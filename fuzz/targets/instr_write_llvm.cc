// Property, in both directions. libLLVM reads what each of profvet's writers writes, and finds each
// function through the hash table. profvet reads what libLLVM writes, with the same summaries, and
// the two write the same text.

#include "format/releases.h"
#include "fuzz/errata/merging.h"
#include "fuzz/errata/reading.h"
#include "fuzz/generate/losses.h"
#include "fuzz/generate/model.h"
#include "fuzz/harness/target.h"
#include "fuzz/oracle/instr.h"
#include "fuzz/reference/plain_merge.h"
#include "instr/io/indexed_reader.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "instr/io/text_writer.h"

namespace profvet::fuzz::instr_write_llvm {
namespace {

void RequireLlvmReads(Bytes file, const instr::Profile& written) {
  const auto ours = RequireOk(instr::ReadProfile(file), "profvet reads its own output");
  if (!ExpectedOfLlvm(file, ours)) return;
  RequireSameContent(RequireOk(LlvmRead(file), "LLVM accepts our output"), written,
                     "LLVM reads what we wrote");
}

void CheckTheirWriter(const std::string& ours, instr::Profile profile, bool sparse) {
  const std::string theirs =
      RequireOk(LlvmMerge({{ours}}, LlvmOutput::kIndexed, sparse), "LLVM rewrites our output");
  if (sparse) PlainSparse(profile);
  RequireSameContent(RequireOk(instr::ReadProfile(theirs), "we accept LLVM's output"), profile,
                     "we read what LLVM wrote");
  const auto indexed = RequireOk(instr::IndexedFile::Open(theirs), "we accept LLVM's output");
  const std::string rewritten = *instr::WriteIndexed(profile, indexed.version());
  const auto expected = instr::IndexedFile::Open(rewritten);
  Require(
      indexed.summary() == expected->summary() && indexed.cs_summary() == expected->cs_summary(),
      "the summaries equal LLVM's");
}

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  const format::Release& release = *format::FindRelease(kOracleRelease);
  const bool sparse = random.OneIn(3);
  Dialect dialect = GenerateDialectFor(random, release.llvm);
  const instr::Profile profile = GenerateProfile(random, dialect);
  if (dialect.encoding == instr::Encoding::kRaw) {
    const instr::RawFormat raw{dialect.version, dialect.pointer_size, dialect.order, sparse};
    RequireLlvmReads(RequireOk(instr::WriteRaw(profile, raw), "raw holds it"), profile);
    return;
  }
  const instr::Profile merged = PlainMerge({{profile}});
  const std::string text = RequireOk(instr::WriteText(merged), "text holds it");
  if (!text.empty()) RequireLlvmReads(text, AsTextKeepsIt(merged));

  const uint32_t version = random.Between(instr::OldestIndexedVersionFor(merged), release.indexed);
  const std::string indexed = RequireOk(instr::WriteIndexed(merged, version), "indexed holds it");
  const instr::Profile kept = AsIndexedKeepsIt(merged, version);
  RequireLlvmReads(indexed, kept);
  for (const instr::Record& record : merged.records) {
    Require(RequireOk(LlvmLookUp(indexed, record.name, record.hash), "LLVM finds each function") ==
                record,
            "LLVM finds each function's record");
  }
  if (HasReservedHash(merged)) return;
  CheckTheirWriter(indexed, kept, sparse);
  RequireSame(text, RequireOk(LlvmMerge({{indexed}}, LlvmOutput::kText), "LLVM writes text"),
              "our text equals LLVM's");
}

const Registration kTarget({
    .name = "instr_write_llvm",
    .covers = "lib/instr/io/(.*writer|summary)",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::instr_write_llvm
