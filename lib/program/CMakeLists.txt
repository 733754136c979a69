profvet_library(program profvet_os PkgConfig::ELF)
