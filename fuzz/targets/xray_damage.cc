// Property: a log with one known damage draws one finding, of the right rule at the right offset.
// It loses only the events that the damage hides, no call is paired across it, and `explain`,
// `diff` and `salvage` agree with `check`.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/packed.h"
#include "fuzz/harness/target.h"
#include "fuzz/xray/log_builder.h"
#include "fuzz/xray/log_generator.h"
#include "fuzz/xray/plain_reader.h"
#include "ops/xray_logs.h"
#include "xray/io/rules.h"

namespace profvet::fuzz::xray_damage {
namespace {

using absl::StrCat;
using xray::Kind;
using enum Severity;

// Function 1 is entered before the damage and left after it. `calls` calls of function 2 lie
// between its entry and the damage.
struct Made {
  void Expect(const Rule& rule, Severity severity, std::optional<uint64_t> at,
              std::string words = "", std::string cause = "", std::string remedy = "") {
    finding.emplace(rule, std::move(words), at).severity = severity;
    finding->cause = std::move(cause);
    finding->remedy = std::move(remedy);
  }

  uint64_t calls;
  std::string file;
  uint64_t events = 2 * calls + 2;  // That can be read.
  bool paired = true;
  bool has_clock_rate = true;
  std::optional<Finding> finding;  // Its texts are parts of the real ones.
};

void DamageRecords(Random& random, uint16_t version, FdrBuilder& log, Made& made) {
  const uint64_t at = log.size();
  const uint64_t preamble = version >= 3 ? 64 : 48;  // Up to the CPU record.
  const uint8_t number = random.Between(4, 7);
  switch (random.Below(12)) {
    case 0:
      log.Function(static_cast<Kind>(number), 2, 1);
      return made.Expect(xray::kBadRecord, kError, at, StrCat("kind ", number));
    case 1:
      log.Metadata(number + 6);
      return made.Expect(xray::kBadRecord, kError, at, StrCat("kind ", number + 6));
    case 2:
      log.Metadata(random.Pick({5, 8}), Packed(4 - number, uint64_t{0}));
      return made.Expect(xray::kBadRecord, kError, at, StrCat("size of ", 4 - number));
    case 3:
      log.Metadata(random.Pick({0, 1, 4, 6, 7, 9}), std::string(15, '\0'));
      return made.Expect(xray::kRecordOrder, kError, at, "buffer 1 of thread 7: ");
    case 4:
      log.OpenWithoutCpu(7, 9000);
      number == 4 ? log.Enter(2) : number == 5 ? log.Custom("x", 9000) : log.TscWrap(9000);
      return made.Expect(xray::kMissingCpuRecord, kError, at + preamble, "buffer 2 of thread 7: ");
    case 5:
      log.OpenWithoutCpu(7, 9000).Argument(1);
      return made.Expect(xray::kRecordOrder, kError, at + preamble, "where NewCPUId is due");
    case 6:
      log.OpenWithoutCpu(7, 9000);
      return made.Expect(xray::kBadExtents, kError, at + preamble, "preamble");
    case 7:
      if (version == 5 && random.OneIn(2)) {
        log.Typed(1, "x", -number);
        ++made.events;
        return made.Expect(xray::kBadTime, kWarning, at, "negative");
      }
      log.TscWrap(2000 + 2 * made.calls - number).TscWrap(1);
      return made.Expect(xray::kBadTime, kWarning, at, StrCat("back by ", number, " ticks"));
    case 8:
      log.OpenWithoutCpu(7, 9000).NewCpu(0, 2000 + 2 * made.calls - (number - 4));
      if (number == 4) return;
      return made.Expect(xray::kBadTime, kWarning, at + preamble,
                         StrCat("starts ", number - 4, " tick"));
    case 9:
      log.Open().Metadata(0, Packed(8)).Metadata(4, Packed(uint64_t{0}, 999'995 + number));
      log.Metadata(9, Packed(1)).NewCpu(0, 1);
      if (number == 4) return;
      return made.Expect(xray::kBadTime, kWarning, at + 32, "microseconds");
    case 10:
      log.Metadata(number > 5 ? 8 : 5, Packed(99, uint64_t{0}));
      return made.Expect(xray::kBadExtents, kError, at, "payload", number > 5 ? "typed event" : "");
    default:
      log.Open().Metadata(0, Packed(8)).Metadata(4, std::string(15, '\0')).NewCpu(0, 1);
      if (version >= 3) made.Expect(xray::kRecordOrder, kWarning, at + 48, "no Pid");
  }
}

// The buffer with the calls lies from `start` to `end`.
void DamageBuffers(Random& random, uint64_t start, uint64_t end, Made& made) {
  const uint64_t size = end - start - 16;
  const uint64_t some = random.Between(1, 7);
  const bool zeros = random.OneIn(2);
  switch (random.Below(7)) {
    case 0:
      made.file.insert(end, std::string(some * 9, '\0') + (zeros ? '\0' : 'x'));
      return made.Expect(xray::kStrayBytes, zeros ? kWarning : kError, end,
                         StrCat(some * 9 + 1, " "));
    case 1:
      Store(&made.file[start + 1], zeros ? size + some : UINT64_MAX - some);
      made.paired = false;
      return made.Expect(xray::kBadExtents, kError, start, StrCat("starts after ", size));
    case 2:
      Store(&made.file.erase(end - some, some)[start + 1], size - some);
      made = {made.calls, made.file, made.events - 1, false};
      return made.Expect(xray::kBadExtents, kError, end - 8, "function record");
    case 3:
      made.file.resize(end - some);
      made = {made.calls, made.file, made.events - 2, false};
      return made.Expect(kTruncated, kError, end - some, StrCat(size - some, " of its ", size));
    case 4:
      Store(&made.file[16], zeros ? size : size - 1);
      if (!zeros) made.Expect(xray::kBadExtents, kWarning, start, StrCat("states ", size));
      return;
    case 5:
      Store(&made.file[8], uint64_t{0});
      made.has_clock_rate = false;
      return made.Expect(xray::kBadTime, kWarning, {}, "0 ticks", "clock's rate", "each other");
    default:
      made.file.replace(24, 8, Packed(0x31647670, static_cast<uint32_t>(some)));
      return made.Expect(xray::kDroppedEvents, kWarning, {}, StrCat("dropped ", some));
  }
}

// It has four slots, and the calls are in the second.
void DamageRing(Random& random, Made& made) {
  constexpr uint64_t kStride = 576;
  made.file = AsRingFile(made.file);
  const uint64_t size = made.file.size();
  const uint64_t some = random.Between(1, 20);
  switch (random.Below(4)) {
    case 0:
      Store(&made.file[128 + kStride], 512 + some);
      made = {made.calls, made.file, 2, false};
      return made.Expect(xray::kBadExtents, kError, 128 + kStride, "buffer size is 512");
    case 1:
      made.file.resize(size - some);
      return made.Expect(kTruncated, kError, size - some, StrCat("ring of ", size));
    case 2:
      made.file.append(some, 'x');
      return made.Expect(xray::kStrayBytes, kError, size, StrCat(some, " byte"));
    default:
      return;
  }
}

void DamageBasicLog(Random& random, Made& made) {
  std::vector<xray::Event> events = {{.id = 1, .thread = 7, .tsc = 1}};
  while (events.size() < made.events) {
    const bool last = events.size() + 1 == made.events;
    events.push_back(
        {last || events.size() % 2 == 0 ? Kind::kExit : Kind::kEntry, last ? 1U : 2U, 0, 0, 7, 9});
  }
  made.file = BasicLog(3, events);
  // Records here have one size, so a bad one costs no other. It comes after an entry of function 2.
  const uint64_t at = made.file.size() - 64;
  std::string record = BasicLog(3, {{.id = 2, .thread = 7, .arguments = {5}}}).substr(64);
  const size_t field = random.Pick({0, 4, 8, 12, 32});
  if (field == 32) {
    made.file += record.substr(0, random.Between(1, 31));
    return made.Expect(kTruncated, kError, made.file.size(), "a record");
  }
  record[field] += 1;
  if (field == 0 && random.OneIn(2)) record.replace(0, 4, Packed(4 << 24));
  made.file.insert(at, record);
  made.Expect(field == 0 ? xray::kBadRecord : xray::kRecordOrder, kError, at);
}

void DamageHeader(Random& random, Made& made) {
  made = {made.calls, made.file, 0, false};
  const uint64_t choice = random.Below(7);
  if (choice == 0) {
    made.file.resize(random.Pick<size_t>({0, 3, random.Below(32)}));
    if (made.file.empty()) return made.Expect(kEmptyFile, kError, {}, "", "killed", "file_backed");
    return made.Expect(kTruncated, kError, made.file.size(), "the file header");
  }
  if (choice == 1) {
    made.file.resize(32);
    return made.Expect(xray::kEmptyLog, kWarning, {});
  }
  if (choice == 2) {
    made.file.replace(0, 1, "\1").replace(16, 8, Packed(random.Between(60, 63)));
    return made.Expect(kMalformed, kError, 16, "version 1");
  }
  if (choice < 5) {
    // A version, and a mode above it.
    const uint32_t start =
        choice == 3 ? random.Pick({0x10006, 0x100ff, 4}) : random.Pick({0x10000, 0x10100, 0x20001});
    Store(made.file.data(), start);
    return made.Expect(choice == 3 ? kUnsupported : kUnknownFormat, kError, 0,
                       choice == 3 ? StrCat("1 to ", start == 4 ? 3 : 5) : "");
  }
  const auto [at, value] = random.Pick<std::pair<size_t, uint32_t>>(
      {{8, 2}, {16, 0x10004}, {16, 5}, {32, 127}, {32, (1 << 30) + 1}});
  made.file[0] = 5;
  Store(&(made.file = AsRingFile(made.file))[at], value);
  made.Expect(at == 8 ? kUnsupported : kMalformed, kError, at == 8 ? 8 : 16, "ring", "",
              at == 8 ? "release" : "");
}

Made Make(Random& random) {
  Made made{random.Between(1, 20)};
  const uint64_t kind = random.Below(11);
  const uint16_t version = kind == 7 ? 5 : kind == 10 ? 1 : random.Between(2, 5);
  FdrBuilder log(version, 512, random.Pick({'\0', '\xaa'}));
  const uint64_t start = log.Buffer(7, 1000).Enter(1).size();
  log.Buffer(7, 2000);
  for (uint64_t i = 0; i < made.calls; ++i) log.Enter(2).Exit(2);
  const uint64_t end = log.size();
  if (kind < 4) DamageRecords(random, version, log, made);
  made.paired = !made.finding || made.finding->severity == kWarning;
  made.file = log.Buffer(7, 50'000).Exit(1).Finish();
  if (kind >= 4 && kind < 7) DamageBuffers(random, start, end, made);
  if (kind == 7) DamageRing(random, made);
  if (kind == 8) DamageBasicLog(random, made);
  if (kind == 9) DamageHeader(random, made);
  if (const uint64_t cut = kind == 10 ? random.Below(3) : 0) {
    made.file.resize(made.file.size() - cut);  // Only filler goes.
    made.Expect(kTruncated, kError, made.file.size(), StrCat("after ", 512 - cut, " of its 512"));
  }
  return made;
}

void RequireFinding(const Findings& findings, const Made& made, const MemoryFile& file) {
  std::vector<Finding> list = findings.list();
  std::erase_if(list, [](const Finding& it) { return it.severity == kNote; });
  if (!made.finding) return RequireSame(DescribeFindings(list), "", "a valid log draws no finding");
  const Finding& wanted = *made.finding;
  const auto holds = [](const std::string& text, const std::string& part) {
    return text.empty() == part.empty() && absl::StrContains(text, part);
  };
  // A log says from version 3 on which process a buffer is of.
  const auto has_pid = [&](const Finding& it) {
    return absl::StrContains(it.message, "of thread 7") && static_cast<uint8_t>(made.file[0]) >= 3;
  };
  if (list.size() == 1 && list[0].rule == wanted.rule && list[0].severity == wanted.severity &&
      (!wanted.offset || list[0].offset == wanted.offset) && list[0].file == file.path() &&
      absl::StrContains(list[0].message, wanted.message) && holds(list[0].cause, wanted.cause) &&
      holds(list[0].remedy, wanted.remedy) &&
      (!has_pid(list[0]) || list[0].pid == FdrBuilder::kProcess)) {
    return;
  }
  Violated("a damage draws its finding",
           DescribeFindings(list) + "and not\n" + DescribeFindings({wanted}));
}

void CheckSalvage(const Made& made, const MemoryFile& file, Random& random) {
  using State = SalvagedFile::State;
  const bool ring = xray::IsRingFile(made.file);
  const bool failed = made.finding && made.finding->severity == kError;
  const bool repaired = ring || (made.finding && made.finding->rule == &xray::kStrayBytes);
  const MemoryFile output;
  const SalvageReport report =
      RequireOk(ops::kXrayFamily.salvage({{file.path()}, output.path()}), "salvage ends");
  const SalvagedFile& result = report.files.at(0);
  const State state = !failed           ? (repaired ? State::kRepaired : State::kIntact)
                      : made.events > 0 ? State::kPartial
                                        : State::kLost;
  Require(result.state == state && result.recovered == made.events &&
              report.wrote_output == (made.events > 0) &&
              result.lost == (failed ? std::nullopt : std::optional<uint64_t>(0)) &&
              result.detail.empty() == (failed || !ring),
          "salvage says what it kept and lost");
  const std::string salvaged = output.Read();
  Require(DecodeXrayLog(salvaged).events.size() == made.events, "salvage writes what it kept");
  if (made.events == 0 || !made.has_clock_rate) return;

  // Another process's log may join it, if its format is the same and its clock nearly so.
  std::string other = salvaged;
  const uint64_t rate = random.Pick({1'000'000'000, 1'001'000'000, 1'001'000'001, 999'000'000});
  const uint64_t buffer_size = other[2] == 0 ? 0 : random.Pick({500, 4096});
  const bool newer = random.OneIn(4);
  other.replace(8, 24, Packed(rate, buffer_size, 0x31647670, 3));
  if (newer) other[0] = other[0] == 3 ? 2 : 3;
  const MemoryFile second(other);
  const MemoryFile joined;
  const auto both = ops::kXrayFamily.salvage({{output.path(), second.path()}, joined.path()});
  Require(both.ok() == (!newer && rate % 1'000'000 == 0 && rate >= 1'000'000'000),
          "only like logs are joined");
  if (!both.ok()) return;
  const std::string header = Packed(std::max(buffer_size, Load<uint64_t>(&salvaged[16])),
                                    0x31647670, Load<uint32_t>(&salvaged[28]) + 3);
  Require(
      joined.Read() == salvaged.substr(0, 16) + header + salvaged.substr(32) + salvaged.substr(32),
      "a joined log has both logs' records and drops");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const Made made = Make(random);
  const MemoryFile file(made.file);
  const ops::Family& family = ops::kXrayFamily;
  const bool failed = made.finding && made.finding->severity == kError;
  Findings checked;
  RequireOk(family.check({.paths = {file.path()}}, checked), "check ends");
  RequireFinding(checked, made, file);

  Findings explained;
  bool marked = false;
  const auto look = [&](const MapEntry& entry) {
    marked |= entry.damaged;
    if (entry.field == "BufferExtents")
      Require(entry.damaged == (entry.note == "it states more"), "a wrong size is marked");
    if (entry.field != "unreadable bytes") return;
    const Finding& cause = checked.list().at(0);
    const bool cut = cause.rule == &kTruncated;
    Require(entry.damaged && (cut ? entry.extent.end() : entry.extent.offset) == cause.offset &&
                (entry.depth == 0 || entry.note == (cut ? "cut short" : cause.message)),
            "what cannot be read lies at the damage, and names it");
  };
  RequireOk(family.explain({.path = file.path()}, look, explained), "explain ends");
  RequireFinding(explained, made, file);

  const uint64_t calls = random.Between(made.calls, made.calls + 1);
  FdrBuilder other;
  other.Buffer(3, 1).Enter(1);
  for (uint64_t i = 0; i < calls; ++i) other.Enter(2);
  std::string differences;
  const auto note = [&](const Difference& it) {
    differences += StrCat(it.function, " ", *it.left, " ", *it.right);
  };
  const Status compared =
      family.diff(file.path(), MemoryFile(other.Finish()).path(), note, explained);
  Require(compared.ok() != failed, "diff refuses just the damaged logs");
  CheckSalvage(made, file, random);
  if (made.events == 0) return;

  const bool ring = xray::IsRingFile(made.file);
  const bool stray = made.finding && made.finding->rule == &xray::kStrayBytes;
  Require(marked == (ring ? !made.paired : failed || stray), "the map marks damage");
  Require(
      checked.Count(xray::kUnflushedRing) == (ring ? 1 : 0) &&
          family.sniff("a", made.file) == (ring ? ops::Likeness::kCertain : ops::Likeness::kLikely),
      "a ring is told from a log");
  RequireSame(differences,
              failed || calls == made.calls ? "" : StrCat("#2 ", made.calls, " ", calls),
              "diff compares calls");
  const auto accounts = Account(*xray::OpenLog(file.path(), checked), checked);
  Require(
      std::ranges::count(accounts, 1U, &xray::FunctionAccount::function) == (made.paired ? 1 : 0),
      "no call is paired across lost records");
}

const Registration kTarget({
    .name = "xray_damage",
    .covers = "lib/(xray/(check|io)/|ops/xray_logs)",
    .run = Check,
    .largest_input = 64,
});

}  // namespace
}  // namespace profvet::fuzz::xray_damage
