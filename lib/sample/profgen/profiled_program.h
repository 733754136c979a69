// The program that was sampled: its code, its functions and its probes.

#ifndef PROFVET_SAMPLE_PROFGEN_PROFILED_PROGRAM_H_
#define PROFVET_SAMPLE_PROFGEN_PROFILED_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "program/function_map.h"
#include "program/machine_code.h"
#include "program/pseudo_probes.h"
#include "sample/profgen/address_spaces.h"
#include "sample/profgen/code.h"

namespace profvet::sample::profgen {

struct ProgramOptions {
  std::string path;
  std::optional<std::string> debug_path;
  bool ignore_probes = false;
  bool functions_from_symbols = true;  // With probes, where the DWARF has none.
};

class ProfiledProgram final : public Code {
 public:
  // Reads only what parsing a script needs.
  static Result<std::unique_ptr<ProfiledProgram>> Open(const ProgramOptions& options);

  const std::string& path() const { return file_->path(); }
  const Image& image() const { return image_; }
  const program::MachineCode& machine_code() const { return *machine_code_; }
  bool has_probes() const { return has_probes_; }
  bool flow_sensitive() const { return flow_sensitive_; }
  // The start of the page on which the first segment starts, or the first with code.
  uint64_t first_page() const;
  uint64_t first_code_page() const;

  // Reads the functions and probes, the first time. Other threads wait for that.
  Status Load() const;
  // These two only after Load has succeeded. Null if probes are not used.
  program::FunctionMap& functions() const { return *functions_; }
  const program::PseudoProbes* probes() const { return probes_.get(); }

  program::AddressRange extent() const override { return image_.code; }
  Point At(uint64_t address) const override;
  bool FallsThrough(uint64_t start, uint64_t end) const override;
  bool InPrologueOrEpilogue(uint64_t address) const override;

 private:
  ProfiledProgram() = default;

  Status ReadImage();
  Status ReadFunctionsAndProbes() const;

  std::unique_ptr<program::ObjectFile> file_;
  std::unique_ptr<program::ObjectFile> debug_file_;
  std::unique_ptr<program::MachineCode> machine_code_;
  Image image_;
  bool has_probes_ = false;
  bool flow_sensitive_ = false;
  bool functions_from_symbols_ = false;

  mutable std::once_flag loading_;
  mutable Status loaded_;
  mutable std::unique_ptr<program::FunctionMap> functions_;
  mutable std::unique_ptr<program::PseudoProbes> probes_;
};

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_PROFILED_PROGRAM_H_
