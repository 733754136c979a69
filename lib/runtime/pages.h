// What pages.cc aligns sections to: the largest page that the processor's kernels use.

#ifndef PROFVET_RUNTIME_PAGES_H_
#define PROFVET_RUNTIME_PAGES_H_

#if defined(__x86_64__)
#define PROFVET_LARGEST_PAGE 4096
#else
#define PROFVET_LARGEST_PAGE 65536
#endif

#endif  // PROFVET_RUNTIME_PAGES_H_
