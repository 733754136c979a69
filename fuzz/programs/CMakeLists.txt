profvet_fuzz_library(programs profvet_fuzz_audit profvet_fuzz_campaign profvet_instr profvet_xray)

# The player's sources are compiled in, since the compiler under test builds them.
set(player_sources "")
foreach(name journal.h player.c replay.sh stage.c subject.c truth.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS player/${name})
  file(READ player/${name} text)
  string(APPEND player_sources "{\"${name}\", R\"source(${text})source\"},\n")
endforeach()
configure_file(sources.cc.in sources.cc @ONLY)
target_sources(profvet_fuzz_programs PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/sources.cc)
