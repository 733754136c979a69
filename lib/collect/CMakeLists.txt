profvet_library(collect profvet_ops)
