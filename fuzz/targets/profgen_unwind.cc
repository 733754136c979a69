// Property: from the samples of a simulated run, the unwinder finds the true stack of each range
// and branch, as far as the samples show it, however the work is cut up. Each sample that it drops
// is accounted for. Mappings, tail calls and recursion are resolved as by plain searches.

#include "fuzz/harness/target.h"
#include "fuzz/profgen/execution.h"
#include "fuzz/sample/plain.h"
#include "sample/profgen/recursion.h"
#include "sample/profgen/tail_calls.h"

namespace profvet::fuzz::profgen_unwind {
namespace {

namespace profgen = sample::profgen;
using profgen::Owner;

struct Mapped {
  int64_t pid;
  profgen::Placement placement;
  program::AddressRange range;  // For the program, that of all its code.
};

profgen::Placement PlainPlace(const std::vector<Mapped>& history, std::optional<int64_t> pid,
                              uint64_t address, program::AddressRange linked) {
  std::optional<Mapped> own;
  std::optional<profgen::Placement> latest;
  bool hidden = false;
  bool any = false;
  for (const Mapped& mapped : history) {
    if (mapped.placement.owner != Owner::kOtherFile) {
      any = true;
      if (mapped.pid == pid) own = mapped;
      if (mapped.range.Holds(address)) latest = mapped.placement;
    } else if (mapped.pid == pid) {
      hidden |= mapped.range.Holds(address);
      if (own && own->placement.owner == Owner::kProgram &&
          (own->range.Holds(mapped.range.address) || mapped.range.Holds(own->range.address)))
        own->placement = {};
    }
  }
  if (!any && linked.Holds(address)) latest = {Owner::kProgram};
  return own      ? own->placement
         : hidden ? profgen::Placement()
                  : latest.value_or(profgen::Placement());
}

void CheckMappings(Random& random) {
  // The segments share a page of the file, but not of memory.
  const profgen::Image image{{"app"},
                             "a",
                             {{.address = 0x2000, .offset = 0x1000, .file_size = 0x1400},
                              {.address = 0x4400, .offset = 0x2400, .file_size = 0x400}},
                             {0x2000, 0x2800}};
  profgen::AddressSpaces spaces(image, std::nullopt);
  std::vector<Mapped> history;
  for (int step = 0; step < 8; ++step) {
    const Owner owner = random.Pick({Owner::kProgram, Owner::kOtherBuild, Owner::kOtherFile});
    const uint64_t bias = 0x1000 * random.Below(6);
    const auto [address, offset] = random.Pick<std::pair<uint64_t, uint64_t>>(
        {{0x2000, 0x1000}, {0x4000, 0x2000}, {0x1000, 0}});
    const profgen::Mapping mapping{static_cast<int64_t>(random.Below(4)),
                                   address + bias,
                                   0x2000,
                                   offset,
                                   true,
                                   owner == Owner::kOtherBuild ? "b" : "",
                                   owner == Owner::kOtherFile ? "/app/x" : "/x/app"};
    spaces.Add(mapping);
    history.push_back({mapping.pid, {owner, bias}, {mapping.address, mapping.size}});
    if (owner == Owner::kProgram)
      history.back().range = {image.code.address + bias, image.code.size};

    const uint64_t at = 0x800 * random.Between(1, 20) - random.Below(2);
    profgen::RawSample sample{.branches = {{random.OneIn(2) ? at : 0, 0}, {0, at}}};
    if (random.OneIn(2)) sample.pid = random.Below(5);
    const profgen::Placement ours = spaces.Place(sample);
    const profgen::Placement plain = PlainPlace(history, sample.pid, at, image.code);
    Require(ours.owner == plain.owner && (ours.owner != Owner::kProgram || ours.bias == plain.bias),
            "a sample takes the mapping of its process, or else the latest at its address");
    const uint64_t in_file = at / 4;
    const uint64_t found = profgen::AddressOfOffset(in_file, image, bias) - bias;
    Require(in_file < 0x1000 || in_file >= 0x2800
                ? !image.code.Holds(found)
                : found == in_file + (in_file < 0x2400 ? 0x1000 : 0x2000),
            "an offset in the file gives its address");
  }
}

// Function 0 makes the call, and edge N is the instruction at N.
using Edges = std::vector<std::pair<uint32_t, uint32_t>>;

void FindWays(const Edges& edges, uint32_t from, uint32_t goal, uint32_t visited,
              std::vector<uint64_t> way, std::vector<std::vector<uint64_t>>& ways) {
  if (from == goal) return ways.push_back(way);
  way.push_back(0);
  for (; way.back() < edges.size(); ++way.back()) {
    const auto [source, to] = edges[way.back()];
    if (source == from && (visited >> to & 1) == 0)
      FindWays(edges, to, goal, visited | 1 << to, way, ways);
  }
}

void CheckTailCalls(Random& random) {
  const size_t longest = random.Pick<size_t>({SIZE_MAX, 0, 1, 2, 3});
  profgen::TailCalls tail_calls(longest);
  Edges edges;
  for (uint32_t i = 0; i < 8; ++i) {
    const std::pair<uint32_t, uint32_t> edge{random.Below(6), random.Between(1, 5)};
    if (edge.first == 0 && std::ranges::count(edges, edge) > 0) continue;
    edge.first == 0 ? tail_calls.AddCall(99, edge.second)
                    : tail_calls.AddJump(edge.first, edges.size(), edge.second);
    edges.push_back(edge);
  }
  for (uint32_t goal = 1; goal <= 5; ++goal) {
    std::vector<std::vector<uint64_t>> ways;
    FindWays(edges, 0, goal, 0, {}, ways);
    for (auto& way : ways) way.erase(way.begin());
    std::erase_if(ways, [&](const auto& way) { return way.size() > longest; });
    Require(tail_calls.Between(99, goal) == (ways.size() == 1 ? ways[0] : std::vector<uint64_t>()),
            "tail calls are put back if there is just one way");
  }
}

void CheckRecursion(Random& random) {
  const profgen::ContextLimits limits{random.Pick<size_t>({SIZE_MAX, 0, 1, 2}), random.Below(16)};
  std::string plain = random.String(random.Below(16), random.Pick({"ab", "abc"}));
  std::vector<char> ours(plain.begin(), plain.end());
  profgen::Shorten(ours, limits);
  for (size_t length = 1; length <= std::min(limits.longest_repeat, plain.size()); ++length) {
    for (size_t at = 0; at + 2 * length <= plain.size(); ++at) {
      while (plain.substr(at, length) == plain.substr(at + length, length)) plain.erase(at, length);
    }
  }
  while (plain.size() > limits.callers) plain.erase(0, 1);
  RequireSame({ours.data(), ours.size()}, plain, "repeats go, and then the outermost callers");
}

void Run(Bytes input) {
  Random random = Random::Replaying(input);
  Random aside(random.U64());
  CheckMappings(aside);
  CheckTailCalls(aside);
  CheckRecursion(aside);
  const MadeUpProgram program(random);
  SampledRun run = SampleRuns(program, random, {.stacks = !random.OneIn(3)});
  run.options.piece_size = aside.Between(4096, 9000);
  run.options.most_steps = aside.Pick<size_t>({1 << 20, 1});
  const ScriptOutcome outcome = ReadMadeUpScript(run.script, program, run.options);
  RequireSame(Listing(outcome.counts), Listing(run.counts), "the contexts are the true ones");
  RequireLines(outcome.remarks, run.remarks, "each sample is accounted for, with the true cause");
}

const Registration kTarget({
    .name = "profgen_unwind",
    .covers = "lib/sample/profgen/(unwinder|accounts|address_spaces|tail_calls|script_reader)",
    .run = Run,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::profgen_unwind
