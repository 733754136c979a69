// In a static program, glibc allocates before allocator.cc can put the heap on huge pages, and the
// first 32 MiB would stay on small ones. So mimalloc is compiled to read this list of the same
// settings in place of the environment.

namespace {

const char* const kSettings[] = {"mimalloc_large_os_pages=1", "mimalloc_eager_commit_delay=0",
                                 nullptr};

}  // namespace

extern "C" {
const char* const* profvet_heap_settings = kSettings;
}
