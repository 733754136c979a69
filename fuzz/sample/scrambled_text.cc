#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "fuzz/sample/generator.h"

namespace profvet::fuzz {
namespace {

class Scrambler {
 public:
  Scrambler(const sample::Profile& profile, Random& random)
      : profile_(profile),
        random_(random),
        ending_(random.Pick({"\n", "\r\n", " \n", "\n\n# note\n"})) {}

  std::string Text() && {
    if (random_.OneIn(4)) text_ = "\xef\xbb\xbf";
    std::vector<sample::Record> records = profile_.records;
    random_.Shuffle(records);
    for (const auto& [context, samples] : records) {
      std::string key;
      for (const sample::Frame& frame : context) {
        key += Symbol(frame.function);
        if (&frame != &context.back()) key += Site(frame.site);
      }
      if (profile_.traits.contexts) key = "[" + key + "]";
      const uint64_t later = random_.OneIn(3) ? samples.total / 2 : 0;
      PutLine(0, absl::StrCat(key, ":", samples.total - later, ":", samples.head));
      PutBody(samples, 1);
      if (later == 0) continue;
      PutLine(0, absl::StrCat(key, ":", later, ":0"));
      PutBody({.checksum = samples.checksum}, 1);
    }
    return std::move(text_);
  }

 private:
  std::string Symbol(sample::Guid guid) {
    const std::string* name = profile_.names.Find(guid);
    if (name != nullptr && !random_.OneIn(6)) return *name;
    if (guid > UINT32_MAX && random_.OneIn(2)) return absl::StrCat(guid);
    return random_.OneIn(2) ? absl::StrFormat("0X%016X", guid) : absl::StrFormat("0x%x", guid);
  }

  std::string Site(sample::Location at) {
    if (at == sample::Location() && random_.OneIn(2)) return " @ ";
    return absl::StrCat(":", static_cast<int32_t>(at.offset), ".", at.discriminator, " @ ");
  }

  static std::string Start(sample::Location at) {
    return absl::StrCat(at.offset, ".", at.discriminator, ": ");
  }

  void PutLine(int depth, const std::string& line) {
    absl::StrAppend(&text_, std::string(depth, ' '), line, ending_);
  }

  void PutBody(sample::Samples samples, int depth) {
    if (profile_.traits.probes) PutLine(depth, absl::StrCat("!CFGChecksum: ", samples.checksum));
    PutLine(depth, absl::StrCat("!Attributes:  ", samples.attributes));
    if (random_.OneIn(8)) PutLine(depth, "!Flat");
    random_.Shuffle(samples.inlinees);
    random_.Shuffle(samples.lines);
    for (const auto& [at, callee, inlined] : samples.inlinees) {
      PutLine(depth, absl::StrCat(Start(at), Symbol(callee), ":", inlined.total));
      PutBody(inlined, depth + 1);
    }
    for (const auto& [at, count] : samples.lines) {
      std::string line = absl::StrCat(Start(at), count / 2);
      for (const sample::Target& call : sample::TargetsAt(samples.calls, at)) {
        if (random_.OneIn(8)) absl::StrAppend(&line, " ", Symbol(call.symbol), ":99");
        absl::StrAppend(&line, "  ", Symbol(call.symbol), ":", call.count);
      }
      PutLine(depth, line);
      PutLine(depth, absl::StrCat(Start(at), count - count / 2));
    }
    for (const auto& [at, symbol, count] : samples.vtables) {
      PutLine(depth, absl::StrCat(Start(at), "vtables ", Symbol(symbol), ":", count));
    }
  }

  const sample::Profile& profile_;
  Random& random_;
  const char* ending_;
  std::string text_;
};

}  // namespace

std::string ScrambledText(const sample::Profile& profile, Random& random) {
  return Scrambler(profile, random).Text();
}

}  // namespace profvet::fuzz
