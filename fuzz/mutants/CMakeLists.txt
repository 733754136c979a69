# The plug-in is built for the compiler that builds it. clang has LLVM's code, so it links nothing.
string(REGEX MATCH "^[0-9]+" release ${CMAKE_CXX_COMPILER_VERSION})
set(headers /usr/lib/llvm-${release}/include)
if(NOT PROFVET_FUZZ STREQUAL "ENGINES" OR NOT EXISTS ${headers}/llvm/Passes/PassPlugin.h)
  return()
endif()

add_library(profvet-mutate MODULE EXCLUDE_FROM_ALL pass.cc)
target_include_directories(profvet-mutate SYSTEM PRIVATE ${headers})
set_target_properties(profvet-mutate PROPERTIES PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz/bin)
