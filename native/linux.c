/* All that the bridge asks of Linux, ELF and glibc beyond POSIX and ucontext. A port to another
 * system replaces this file. */
#include "bridge.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <time.h>

/* dlopen expands this to the folder of the library that calls it, which is Chibi's. */
const char nw_chibi_folder[] = "$ORIGIN";

/* Chibi's own version of a function that the bridge replaces. Chibi calls its functions through
 * its PLT, and the bridge comes first in the lookup order, so to define one is to replace it. */
void *nw_original(const char *name) {
  void *function = dlsym(RTLD_NEXT, name);
  if (!function) {
    fprintf(stderr, "nodwyn: Chibi-Scheme's library has no %s; install nodwyn again\n", name);
    _exit(1);
  }
  return function;
}

/* A stack that costs only the pages that are used, or NULL. */
char *nw_map_stack(size_t size) {
  char *stack = mmap(NULL, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return NULL;
  madvise(stack, size, MADV_NOHUGEPAGE);
  return stack;
}

/* Gives the system the whole pages within a block whose contents are no longer wanted. */
void nw_release_pages(void *block, size_t size) {
  uintptr_t page = getpagesize();
  uintptr_t start = ((uintptr_t)block + page) & -page, end = ((uintptr_t)block + size) & -page;
  if (end > start) madvise((void *)start, end - start, MADV_DONTNEED);
}

/* Takes a block's pages at one go, which costs less than a fault for each. Before Linux 5.14 this
 * does nothing. */
void nw_claim_pages(void *block, size_t size) {
  enum { POPULATE_WRITE = 23 };
  madvise((void *)((uintptr_t)block & -(uintptr_t)getpagesize()), size, POPULATE_WRITE);
}

#if defined __x86_64__
#define INSTRUCTION(context) (context)->uc_mcontext.gregs[REG_RIP]
#define STACK_POINTER(context) (context)->uc_mcontext.gregs[REG_RSP]
#elif defined __aarch64__
#define INSTRUCTION(context) (context)->uc_mcontext.pc
#define STACK_POINTER(context) (context)->uc_mcontext.sp
#else
#error "nodwyn runs on x86-64 and arm64 only"
#endif

static struct { uintptr_t start, size; } code_of[2];

static int find_code(struct dl_phdr_info *library, size_t size, void *unused) {
  void *known[] = {[NW_CHIBI] = sexp_scheme_init, [NW_LIBC] = swapcontext};
  for (int i = 0; i < library->dlpi_phnum; i++) {
    const ElfW(Phdr) *header = &library->dlpi_phdr[i];
    uintptr_t start = library->dlpi_addr + header->p_vaddr;
    for (nw_library each = NW_CHIBI; each <= NW_LIBC; each++)
      if ((uintptr_t)known[each] - start < header->p_memsz) {
        code_of[each].start = start;
        code_of[each].size = header->p_memsz;
      }
  }
  return 0;
}

static __attribute__((constructor)) void find_libraries(void) { dl_iterate_phdr(find_code, NULL); }

int nw_stopped_in(nw_library library, const ucontext_t *context) {
  return (uintptr_t)INSTRUCTION(context) - code_of[library].start < code_of[library].size;
}

enum { SIGNAL_FRAME_BYTES = 32 << 10 }; /* more than any processor's registers take */

/* When a stack has no room for a signal's frame, the kernel reports a fault with no address. */
char *nw_fault_address(const siginfo_t *fault, const ucontext_t *context) {
  if (fault->si_code != SI_KERNEL) return fault->si_addr;
  return (char *)STACK_POINTER(context) - SIGNAL_FRAME_BYTES;
}

/* Runs the fiber until it leaves, with alarms for this thread alone: the first after `first`
 * nanoseconds, and then one after each `interval`. */
void nw_enter_with_alarms(nw_fiber *fiber, long first, long interval) {
  struct sigevent target = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = NW_ALARM};
  target._sigev_un._tid = gettid();
  struct itimerspec times = {{0, interval}, {first / 1000000000, first % 1000000000}};
  timer_t timer;
  int timed = !timer_create(CLOCK_MONOTONIC, &target, &timer);
  if (timed) timer_settime(timer, 0, &times, NULL);
  swapcontext(&fiber->outside, &fiber->inside);
  if (timed) timer_delete(timer);
}
