profvet_library(program profvet_os PkgConfig::ELF ${CMAKE_DL_LIBS})
target_include_directories(profvet_program SYSTEM PRIVATE ${ZYDIS_INCLUDE_DIR})
