profvet_library(binary profvet_base PkgConfig::ELF)
