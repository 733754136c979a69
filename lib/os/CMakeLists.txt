profvet_library(os profvet_base Threads::Threads)
