profvet_library(sample profvet_base)
