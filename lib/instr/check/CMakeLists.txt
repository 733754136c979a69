# libdeflate gives nothing for a damaged stream; zlib gives what precedes the damage.
find_package(ZLIB REQUIRED)
profvet_library(check profvet_program profvet_merge ZLIB::ZLIB)
