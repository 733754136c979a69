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

include(../harness/embedded.cmake)
profvet_fuzz_embed(profvet_fuzz_watched player_images
  ${CMAKE_CURRENT_BINARY_DIR}/profvet_fuzz_player)
