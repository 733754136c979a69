// What this process inherited from its parent, and hands on to its children.

#ifndef PROFVET_OS_PROCESS_H_
#define PROFVET_OS_PROCESS_H_

namespace profvet {

// For a program to call first in main, and never for a library. From then on:
// - a closed pipe or a limit on file size fails the write, and does not end the process;
// - a closed standard input, output or error stays unusable, but no file takes its number;
// - the limit on descriptors is as high as the hard limit allows;
// - the statuses of children are kept, even if the parent ignored SIGCHLD.
void PrepareProcess();

// Between fork and exec: puts back the signal mask, the ignored signals and the limit on
// descriptors that PrepareProcess found. Does nothing if that was never called.
void RestoreInheritedState();

}  // namespace profvet

#endif  // PROFVET_OS_PROCESS_H_
