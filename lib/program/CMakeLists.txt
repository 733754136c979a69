profvet_library(program profvet_os PkgConfig::ELF ${CMAKE_DL_LIBS})
target_include_directories(profvet_program SYSTEM PRIVATE ${ZYDIS_INCLUDE_DIR})
# An object of its own, so that the static program's link can leave it out.
set_source_files_properties(zydis.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
