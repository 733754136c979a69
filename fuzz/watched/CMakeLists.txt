if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()
profvet_fuzz_library(watched profvet_fuzz_harness)

# Without optimisation, each call in the source is one call in the code.
add_executable(profvet_fuzz_player EXCLUDE_FROM_ALL player/calls.c player/player.c player/signals.c)
target_include_directories(profvet_fuzz_player PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(profvet_fuzz_player PRIVATE _GNU_SOURCE)
target_compile_options(profvet_fuzz_player PRIVATE -O0 -g0 -fPIE -fno-sanitize=all)
target_link_options(profvet_fuzz_player PRIVATE -pie -static-libgcc -fno-sanitize=all LINKER:-z,now)
add_dependencies(profvet_fuzz_watched profvet_fuzz_player)

# The player is compiled in, so that a fuzzer stays one file. A compiler cache would miss changes.
set(PLAYER ${CMAKE_CURRENT_BINARY_DIR}/profvet_fuzz_player)
configure_file(image.c.in image.c @ONLY)
target_sources(profvet_fuzz_watched PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/image.c)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/image.c PROPERTIES
  OBJECT_DEPENDS ${PLAYER} SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(profvet_fuzz_watched PROPERTIES C_COMPILER_LAUNCHER "")
