profvet_library(coverage profvet_program profvet_instr)

# The pages' style sheet and script are compiled in.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/style.css html/control.js)
file(READ html/style.css style_sheet)
file(READ html/control.js script)
configure_file(html/assets.cc.in html/assets.cc @ONLY)
target_sources(profvet_coverage PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/html/assets.cc)
