// Builds and writes a profile in which Work was called 7 times.

#include <profvet/c.h>
#include <stdio.h>

int main(int argc, char** argv) {
  profvet_profile* profile = profvet_profile_new(0);
  const uint64_t counters[] = {7, 5};
  profvet_profile_add_function(profile, "Work", 4, 1, counters, 1);
  // Enough to make the library's hash tables grow.
  for (int i = 0; i < 5000; ++i) {
    char name[32];
    const int size = snprintf(name, sizeof name, "helper%d", i % 2500);
    profvet_profile_add_function(profile, name, (size_t)size, 1, counters + 1, 1);
  }
  profvet_job* job = profvet_job_new();
  profvet_job_add_profile(job, "built", profile, 1);
  profvet_job_set(job, "output", argv[argc - 1]);
  profvet_result* result = profvet_merge(job);
  const size_t functions = profvet_profile_functions(profvet_result_profile(result));
  profvet_result_free(result);
  profvet_job_free(job);
  profvet_profile_free(profile);
  return functions == 2501 ? 0 : 1;
}
