# docs/fuzzing.md describes this folder.

# Builds the current folder as profvet_fuzz_<name>: generators, mutators and plain models, which
# the fuzz targets link, and tests and `profvet fuzz` may. It is built only if something links it.
# The other arguments are what it links.
function(profvet_fuzz_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(profvet_fuzz_${name} STATIC EXCLUDE_FROM_ALL ${sources})
  target_include_directories(profvet_fuzz_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(profvet_fuzz_${name} PUBLIC profvet_os ${ARGN})
  set_property(GLOBAL APPEND PROPERTY PROFVET_FUZZ_LIBRARIES profvet_fuzz_${name})
endfunction()

set(PROFVET_FUZZ OFF CACHE STRING
  "OFF; REPLAY builds the fuzz targets; ENGINES adds libFuzzer and AFL++; COVERAGE measures them")
set(PROFVET_FUZZ_ORACLE AUTO CACHE STRING "Compare with libLLVM 22: ON, OFF or AUTO")
option(PROFVET_FUZZ_UNOPTIMISED "Compile this folder at -O0, for runs too short to repay more" OFF)
if(PROFVET_FUZZ_UNOPTIMISED)
  add_compile_options(-O0)
endif()

profvet_add_subdirectories(.)
if(PROFVET_FUZZ AND PROFVET_DEVELOPER_TARGETS)
  include(programs.cmake)
endif()
