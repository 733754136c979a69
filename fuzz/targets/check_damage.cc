// Property: of a valid file with one known damage, alone or among siblings and decoys, `check`
// gives just the findings that it should, word for word; salvage keeps just what docs/diagnosis.md
// says; a merge reports that loss and holds it against --max-loss; and `explain` shows the bytes
// for what they are.

#include <algorithm>
#include <cmath>
#include <list>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/md5.h"
#include "base/names.h"
#include "format/indexed.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/scenes/map_laws.h"
#include "fuzz/scenes/scene.h"
#include "instr/check/rules.h"
#include "instr/io/read.h"
#include "ops/merge.h"

namespace profvet::fuzz::check_damage {
namespace {

void RequireNear(double ours, double expected, absl::string_view property) {
  if (std::isnan(ours) || std::abs(ours - expected) > 1e-9 * expected) {
    Violated(property, absl::StrCat(ours, " instead of ", expected));
  }
}

double TotalOf(Bytes file) {
  double total = 0;
  for (const instr::Record& record : RequireOk(instr::ReadProfile(file), "it is valid").records) {
    total += SumOfCounts(record);
  }
  return total;
}

// Puts the name of the first sibling into what the scene expects.
void NameSiblings(Scene& scene, const std::string& first) {
  const size_t others = scene.siblings.size() - 1;
  const std::string all = others == 0 ? first : first + " and " + Plural(others, "other profile");
  for (Sign& sign : scene.signs) absl::StrReplaceAll({{kAllSiblings, all}}, &sign.message);
  for (const std::string& detail : std::exchange(scene.details, {})) {
    scene.details.insert(absl::StrReplaceAll(detail, {{kSibling, first}}));
  }
}

bool Fits(const Sign& sign, const Finding& finding) {
  const std::optional<uint64_t> at = finding.line ? finding.line : finding.offset;
  absl::string_view start = sign.message;
  const bool worded = absl::ConsumeSuffix(&start, "...") ? absl::StartsWith(finding.message, start)
                                                         : finding.message == sign.message;
  return finding.rule == sign.rule && finding.severity == sign.severity &&
         (sign.function.empty() || finding.function == sign.function) &&
         (!sign.place || (at && *at - sign.place->offset < sign.place->size)) &&
         (sign.message.empty() ||
          (worded && finding.function == sign.function && finding.cause.empty() != sign.own_cause &&
           finding.remedy.empty() != sign.own_remedy));
}

void CheckFindings(const Scene& scene, const Findings& findings) {
  std::string all;
  for (const Finding& finding : findings.list()) absl::StrAppend(&all, Describe(finding), "\n");
  for (const Sign& sign : scene.signs) {
    if (std::ranges::none_of(findings.list(), [&](const auto& f) { return Fits(sign, f); })) {
      Violated("the damage is found where it is",
               absl::StrCat(all, "lacks ", sign.rule->name, " at ",
                            sign.place.value_or(Extent()).offset, ": ", sign.message));
    }
  }
  if (scene.only_these && findings.list().size() != scene.signs.size())
    Violated("nothing else is found", all);
}

void CheckSibling(const Findings& findings) {
  for (const Finding& it : findings.list()) {
    // Its run may happen to count the same as an earlier one.
    if (it.rule != &check::kDuplicateFile || it.severity != Severity::kNote)
      Violated("nothing is found in a sibling", Describe(it));
  }
}

// Returns what the report must say.
check::Retention CheckKept(const Scene& scene, const std::vector<instr::Profile>& salvaged) {
  instr::Profile ours, expected;
  for (const instr::Profile& profile : salvaged) {
    // The flag for traces goes if they do.
    Require((profile.flags | format::kTemporal) == (scene.content.flags | format::kTemporal),
            "salvage keeps the kind of profile");
    if (profile.origin.encoding == instr::Encoding::kRaw && profile.records[0] != OtherModule()) {
      Require(profile.binary_ids == scene.content.binary_ids, "salvage keeps a proven build ID");
    }
    std::ranges::copy(profile.records, std::back_inserter(ours.records));
  }
  check::Retention truth{.counts_estimated = scene.counts_estimated};
  for (size_t i = 0; const instr::Record& record : scene.content.records) {
    const bool kept = scene.in_danger.contains(i)
                          ? std::ranges::count(ours.records, record.name, &instr::Record::name) > 0
                          : !scene.lost.contains(i);
    if (kept) expected.records.push_back(record);
    ++(kept ? truth.records_kept : truth.records_lost);
    (kept ? truth.counts_kept : truth.counts_lost) += SumOfCounts(record);
    ++i;
  }
  RequireSameContent(ours, expected, "salvage keeps what it promises, and nothing else");
  return truth;
}

void CheckRetention(const Scene& scene, const check::Retention& ours,
                    const check::Retention& truth) {
  std::multiset<std::string> details(ours.details.begin(), ours.details.end());
  std::erase_if(details, [&](const std::string& detail) {
    // Records of another release are misread, and may seem to have value sites.
    if (detail.starts_with("value data")) return !scene.extras_lost && scene.details.empty();
    return scene.names_at_stake &&
           (detail.starts_with("names taken") || detail.starts_with("some names"));
  });
  RequireSame(absl::StrJoin(details, "; "), absl::StrJoin(scene.details, "; "),
              "the report says what was done");
  Require(ours.counts_unknown == scene.counts_unknown, "unknown counts are called so");
  Require(ours.records_unknown == scene.records_unknown, "unknown records are called so");
  Require(ours.records_kept == truth.records_kept, "kept records are counted");
  Require(ours.records_unknown || ours.records_lost == truth.records_lost,
          "lost records are counted");
  Require(!scene.extras_lost || ours.extras_lost == scene.extras_lost, "lost extras are reported");
  RequireNear(ours.counts_kept, truth.counts_kept, "kept counts are summed");
  RequireNear(ours.counts_estimated, truth.counts_estimated, "overwritten counts are estimated");
  if (scene.counts_lost || !scene.counts_unknown) {
    RequireNear(ours.counts_lost, scene.counts_lost.value_or(truth.counts_lost),
                "lost counts are summed");
  }
}

// The damaged file is the first input, and its retention has been checked.
void CheckMerge(ops::MergeRequest request, const check::Retention& first, Random& random) {
  const double weight = request.inputs[0].weight;
  const double lost = weight * (first.counts_lost + first.counts_estimated);
  double kept = weight * first.counts_kept;
  double largest = first.counts_kept + first.counts_lost;
  for (size_t i = 1; i < request.inputs.size(); ++i) {
    const double total = TotalOf(*request.inputs[i].content);
    kept += request.inputs[i].weight * total;
    largest = std::max(largest, total);
  }
  const bool guess = random.OneIn(2);
  const bool pool = random.OneIn(3);
  request.inputs[0].path = pool ? random.Pick({"123456789012_0", "a/b-9876543210987654_12.raw"})
                                : random.Pick({"a", "12345678901_0", "123456789012_0/a",
                                               "123456789012_x", "123456-789012_0"});
  const double charged = lost + (guess && first.counts_unknown ? weight * largest : 0);
  const double percent = charged == 0 ? 0 : 100 * charged / (kept + charged);
  const double most =
      std::min(random.Pick({percent * 0.999, percent * 1.001, 100.0, 100.0}), 100.0);
  request.policy = {.salvage = true, .most_loss = most, .guess_unknown_loss = guess};
  request.output.format.indexed_version = format::kNewestIndexedVersion;

  const ops::MergeResult result = ops::Merge(request);
  RequireNear(result.loss.kept, kept, "a merge weighs what it keeps");
  RequireNear(result.loss.lost, lost, "a merge weighs what it loses");
  const bool unbounded = first.counts_unknown && (!guess || pool || largest == 0);
  const bool too_much = most < 100 && (percent > most || unbounded);
  const bool nothing = first.records_kept == 0 && request.inputs.size() == 1;
  Require(result.file.has_value() == (!too_much && !nothing), "--max-loss bounds the loss");
  if (result.file) RequireNear(TotalOf(*result.file), kept, "the output holds what was kept");

  const auto spelled = [](double share) {
    if (share < 0.001) return std::string("under 0.001%");
    return share > 99.9 && share < 100 ? "over 99.9%" : absl::StrFormat("%.3g%%", share);
  };
  // The figures have been compared, and the merge's own cannot round another way.
  const std::string share = spelled(result.loss.Percent());
  if (lost > 0)
    RequireNear(result.loss.Percent(), 100 * lost / (kept + lost), "the loss is a share");
  const std::string known = (first.counts_estimated > 0 ? "an estimated " : "") + share;
  RequireSame(result.loss.Describe(),
              first.counts_unknown
                  ? "the loss is unknown: 1 file held counts that cannot be read" +
                        (lost > 0 ? "; of the other counts, " + known + " are lost" : "")
              : lost > 0 ? known + " of the counts are lost"
                         : "no counts are lost",
              "the summary says what is lost");
  if (!too_much) return;
  const Finding why = result.loss.Within(most, guess).finding();
  const std::string limit = absl::StrFormat("--max-loss=%g", most);
  const bool surely = result.loss.Percent() > most;
  RequireSame(why.message,
              surely ? share + " of the counts are lost, above " + limit
              : unbounded
                  ? "how much this file held is unknown, so " + limit + " cannot be promised"
                  : absl::StrCat("by estimate, ", spelled(result.loss.Percent(true)),
                                 " of the counts are lost, above ", limit),
              "a refusal says how much is lost");
  Require(why.cause.empty() != (!surely && unbounded && pool) &&
              why.remedy.empty() != (!surely && unbounded && !pool && !guess),
          "an estimate is advised only where it would help");
}

void Check(Bytes input) {
  // All of the input is the seed, so that no mutation repeats a scene.
  Random random(Md5Hash(input));
  Scene scene = GenerateScene(random, random.U64());

  ops::MergeRequest request{.most_kept_bytes = random.Pick<uint64_t>({0, 1000, 1 << 30}),
                            .options = {.threads = random.OneIn(8) ? 2U : 1U}};
  request.inputs.push_back({"damaged", random.Between(1, 3), scene.file});
  std::list<MemoryFile> lenders;
  for (const std::string& decoy : scene.decoys)
    request.siblings.push_back(lenders.emplace_back(decoy).path());
  const bool all_lend = scene.disputed || random.OneIn(scene.decoys.empty() ? 8 : 2);
  for (const std::string& sibling : scene.siblings) {
    if (all_lend || random.OneIn(4)) {
      request.siblings.push_back(lenders.emplace_back(sibling).path());
    } else {
      request.inputs.push_back(
          {absl::StrCat(request.inputs.size()), random.Between(1, 3), sibling});
    }
  }
  if (!scene.siblings.empty()) {
    NameSiblings(scene, request.inputs.size() > 1 ? request.inputs[1].path
                                                  : request.siblings[scene.decoys.size()]);
  }
  // Either order of the decoys and the siblings must give the same.
  const auto decoys = static_cast<ptrdiff_t>(scene.decoys.size());
  if (random.OneIn(3)) std::ranges::rotate(request.siblings, request.siblings.begin() + decoys);
  const salvage::Survey survey =
      RequireOk(salvage::Survey::Run(request.inputs, {.siblings = request.siblings,
                                                      .threads = request.options.threads,
                                                      .most_kept_bytes = request.most_kept_bytes}),
                "a survey of readable files succeeds");
  const check::Examination& examined = survey.files()[0];
  CheckFindings(scene, examined.findings);
  for (size_t i = 1; i < survey.files().size(); ++i) CheckSibling(survey.files()[i].findings);
  const check::Retention truth =
      CheckKept(scene, *RequireOk(survey.Salvaged(0), "it is read again"));
  CheckRetention(scene, examined.retention, truth);
  if (examined.needs_salvage && request.most_kept_bytes != 1000) {
    Require((*survey.Salvaged(0) == *survey.Salvaged(0)) == (request.most_kept_bytes > 0),
            "what is salvaged is kept if there is room");
  }
  // These take most of the time, and depend less on the kind of damage.
  if (random.OneIn(2)) CheckMerge(request, examined.retention, random);
  if (random.OneIn(3)) RequireHonestMap(scene.file);
}

const Registration kTarget({
    .name = "check_damage",
    .covers = "lib/instr/(salvage/|check/(raw_|examin|donors|indexed_|text_|decoded_|plaus))",
    .run = Check,
    .largest_input = 64,
});

}  // namespace
}  // namespace profvet::fuzz::check_damage
