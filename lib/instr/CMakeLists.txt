profvet_add_subdirectories(.)
