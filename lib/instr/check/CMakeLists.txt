# libdeflate gives nothing for a damaged stream; zlib gives what precedes the damage.
profvet_library(check profvet_program profvet_merge PkgConfig::Z)
