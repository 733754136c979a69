#include "fuzz/harness/mutators.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace profvet::fuzz {
namespace {

template <typename T>
void ChangeField(std::string& bytes, Random& random) {
  const auto any_field = [&] { return &bytes[random.Below(bytes.size() / sizeof(T)) * sizeof(T)]; };
  const auto order = random.OneIn(4) ? std::endian::big : std::endian::little;
  char* field = any_field();
  uint64_t value = Load<T>(field, order);
  switch (random.Below(4)) {
    case 0:
      value += random.Pick({-16, -8, -2, -1, 1, 2, 8, 16});
      break;
    case 1:
      value ^= uint64_t{1} << random.Below(8 * sizeof(T));
      break;
    case 2:
      value = Load<T>(any_field(), order);
      break;
    default:
      value = random.Interesting();
  }
  Store(field, static_cast<T>(value), order);
}

void ChangeNumber(std::string& line, Random& random) {
  constexpr char kDigits[] = "0123456789";
  const size_t inside = line.find_first_of(kDigits, random.Below(line.size()));
  if (inside == std::string::npos) return;
  const size_t start = line.find_last_not_of(kDigits, inside) + 1;
  line.replace(start, line.find_first_not_of(kDigits, inside) - start,
               std::to_string(random.Interesting()));
}

}  // namespace

std::string MutateFields(Bytes input, Random& random) {
  std::string bytes(input);
  if (bytes.size() < 8) return bytes + random.String(8);
  const size_t at = 8 * random.Below(bytes.size() / 8);
  const size_t span = 8 * random.Between(1, 8);
  switch (random.Below(12)) {
    case 0:
      return bytes.erase(at, span);
    case 1:
      return bytes.insert(at, bytes.substr(at, span));
    case 2:
      return bytes.substr(0, random.OneIn(2) ? at : bytes.size() - random.Between(1, 8));
    case 3:
      ChangeField<uint16_t>(bytes, random);
      return bytes;
    case 4:
    case 5:
    case 6:
      ChangeField<uint32_t>(bytes, random);
      return bytes;
    default:
      ChangeField<uint64_t>(bytes, random);
      return bytes;
  }
}

std::string MutateLines(Bytes input, Random& random) {
  std::vector<std::string> lines = absl::StrSplit(input, '\n');
  if (lines.empty()) return "\n";
  const size_t at = random.Below(lines.size());
  const size_t end = std::min<size_t>(lines.size(), at + random.Between(1, 8));
  switch (random.Below(6)) {
    case 0:
      lines.erase(lines.begin() + at, lines.begin() + end);
      break;
    case 1: {
      const std::vector<std::string> copy(lines.begin() + at, lines.begin() + end);
      lines.insert(lines.begin() + random.Below(lines.size()), copy.begin(), copy.end());
      break;
    }
    case 2:
      lines[at].swap(random.Pick(lines));
      break;
    default:
      ChangeNumber(lines[at], random);
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace profvet::fuzz
