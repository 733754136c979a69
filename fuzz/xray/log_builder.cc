#include "fuzz/xray/log_builder.h"

#include "fuzz/harness/packed.h"

namespace profvet::fuzz {
namespace {

std::string Padded(std::string bytes, size_t size, char padding) {
  bytes.resize(size, padding);
  return bytes;
}

std::string HeaderStart(uint16_t version, uint16_t mode) {
  return Packed(version, mode, uint32_t{3}, uint64_t{1'000'000'000});
}

}  // namespace

FdrBuilder::FdrBuilder(uint16_t version, uint64_t buffer_size, char padding)
    : version_(version), buffer_size_(buffer_size), padding_(padding) {
  file_.Append(Padded(HeaderStart(version, 1) + Packed(buffer_size), 32, padding));
}

FdrBuilder& FdrBuilder::Metadata(uint8_t kind, Bytes fields) {
  file_.U8(2 * kind + 1);
  file_.Append(Padded(std::string(fields), 15, padding_));
  return *this;
}

FdrBuilder& FdrBuilder::Open() {
  Close();
  open_at_ = size();
  return version_ == 1 ? *this : Metadata(7);
}

void FdrBuilder::Close() {
  if (!open_at_) return;
  if (version_ == 1) {
    Metadata(1);
    file_.Zeros(*open_at_ + buffer_size_ - size());
  } else {
    file_.Patch<uint64_t>(*open_at_ + 1, size() - *open_at_ - 16);
  }
  open_at_.reset();
}

FdrBuilder& FdrBuilder::OpenWithoutCpu(uint32_t thread, uint64_t microseconds, uint32_t process) {
  Open().Metadata(0, Packed(thread));
  Metadata(4, Packed(microseconds / 1'000'000, static_cast<uint32_t>(microseconds % 1'000'000)));
  return version_ >= 3 ? Metadata(9, Packed(process)) : *this;
}

FdrBuilder& FdrBuilder::Buffer(uint32_t thread, uint64_t tsc) {
  return OpenWithoutCpu(thread, tsc).NewCpu(0, tsc);
}

FdrBuilder& FdrBuilder::Function(xray::Kind kind, uint32_t id, uint32_t delta) {
  file_.U32(id * 16 + static_cast<uint32_t>(kind) * 2);
  file_.U32(delta);
  return *this;
}

FdrBuilder& FdrBuilder::Enter(uint32_t id, uint32_t delta) {
  return Function(xray::Kind::kEntry, id, delta);
}

FdrBuilder& FdrBuilder::Exit(uint32_t id, uint32_t delta) {
  return Function(xray::Kind::kExit, id, delta);
}

FdrBuilder& FdrBuilder::NewCpu(uint16_t cpu, uint64_t tsc) { return Metadata(2, Packed(cpu, tsc)); }
FdrBuilder& FdrBuilder::TscWrap(uint64_t tsc) { return Metadata(3, Packed(tsc)); }
FdrBuilder& FdrBuilder::Argument(uint64_t value) { return Metadata(6, Packed(value)); }

FdrBuilder& FdrBuilder::Custom(Bytes data, uint64_t time, uint16_t cpu) {
  const auto size = static_cast<uint32_t>(data.size());
  if (version_ >= 5) {
    Metadata(5, Packed(size, static_cast<uint32_t>(time)));
  } else {
    Metadata(5, version_ == 4 ? Packed(size, time, cpu) : Packed(size, time));
  }
  file_.Append(data);
  return *this;
}

FdrBuilder& FdrBuilder::Typed(uint16_t type, Bytes data, uint32_t delta) {
  Metadata(8, Packed(static_cast<uint32_t>(data.size()), delta, type));
  file_.Append(data);
  return *this;
}

std::string FdrBuilder::Finish() {
  Close();
  return std::string(file_.bytes());
}

std::string BasicLog(uint16_t version, const std::vector<xray::Event>& events, char padding) {
  std::string file = Padded(HeaderStart(version, 0), 32, padding);
  for (const xray::Event& event : events) {
    file += Padded(Packed(uint16_t{0}, static_cast<uint8_t>(event.cpu), event.kind, event.id,
                          event.tsc, event.thread, event.process),
                   32, padding);
    for (const uint64_t argument : event.arguments) {
      file += Padded(
          Packed(uint16_t{1}, padding, padding, event.id, event.thread, event.process, argument),
          32, padding);
    }
  }
  return file;
}

}  // namespace profvet::fuzz
