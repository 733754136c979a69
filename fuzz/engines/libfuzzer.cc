// libFuzzer's entry points.

#include "fuzz/harness/run.h"

namespace {

using profvet::Bytes;
namespace fuzz = profvet::fuzz;

const fuzz::Target* target = nullptr;

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

int LLVMFuzzerInitialize(int*, char*** arguments) {
  target = &fuzz::ChosenTarget(**arguments);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::Run(*target, Bytes(reinterpret_cast<const char*>(data), size));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  fuzz::Random random(seed);
  const auto mutated = fuzz::Mutate(*target, Bytes(reinterpret_cast<char*>(data), size), random);
  if (!mutated || mutated->size() > capacity) return LLVMFuzzerMutate(data, size, capacity);
  return mutated->copy(reinterpret_cast<char*>(data), capacity);
}

}  // extern "C"
