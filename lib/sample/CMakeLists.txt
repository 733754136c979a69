profvet_library(sample profvet_os)
