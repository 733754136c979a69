#include <profvet/fdr.h>

[[clang::xray_always_instrument]] int main() {
  return profvet_fdr_dropped(PROFVET_FDR_NO_BUFFER) == 0 ? 0 : 1;
}
