#include "xray/text_sink.h"

#include "absl/strings/str_format.h"

namespace profvet::xray {

std::string DurationText(double seconds) {
  constexpr absl::string_view kUnits[] = {"ns", "us", "ms", "s"};
  double amount = seconds * 1e9;
  size_t unit = 0;
  for (; amount >= 999.5 && unit + 1 < std::size(kUnits); ++unit) amount /= 1000;
  const int decimals = (amount < 99.95 ? 1 : 0) + (amount < 9.995 ? 1 : 0);
  return absl::StrFormat("%.*f%s", decimals, amount, kUnits[unit]);
}

}  // namespace profvet::xray
