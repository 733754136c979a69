// The two cases in which the program ends without returning from main.

#ifndef PROFVET_DEBUGTOOLS_SUDDEN_END_H_
#define PROFVET_DEBUGTOOLS_SUDDEN_END_H_

namespace profvet {

// When memory runs out, in any thread and even before main, the program prints an
// `out-of-resources` finding and exits with this status. Until this is called the status is 2.
void SetOutOfMemoryStatus(int status);

// From now on, a write to a standard output that nobody reads any more ends the program by SIGPIPE,
// as `profvet show | head` expects. Any other broken pipe remains an error with a finding.
// A command that watches a child must outlive its reader, and does not call this.
void EndWhenStandardOutputCloses();

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_SUDDEN_END_H_
