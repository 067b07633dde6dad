/* pmuctl.h: marks regions of a C or C++ program for `pmuctl stat --regions`. There is nothing to link.
 *
 *     PMUCTL_BEGIN("solve");
 *     solve();
 *     PMUCTL_END("solve");
 *
 *     { PMUCTL_SCOPE("save"); save(); }       ends with its block, however that is left
 *
 * A name is any string of 1 to 255 bytes. A region ends in the thread that began it. Without pmuctl,
 * a marker tests one flag. With PMUCTL_DISABLE defined, or anywhere but on Linux for x86-64 or arm64,
 * it is compiled away. Only those four names are for a program to use.
 *
 * This file was printed by `pmuctl header`, and is under the MIT licence. It needs C99 or C++98, and
 * speaks version 1 of the protocol in pmuctl's docs/regions-protocol.md, as every later pmuctl will.
 */
#ifndef PMUCTL_H
#define PMUCTL_H

#if defined PMUCTL_DISABLE || !defined __linux__ || !defined __GNUC__ || !defined __LP64__ || \
    !(defined __x86_64__ || defined __aarch64__)

#define PMUCTL_BEGIN(name) ((void)(name))
#define PMUCTL_END(name) ((void)(name))
#define PMUCTL_SCOPE(name) ((void)(name))

#else

#include <stdint.h>
#include <sys/syscall.h>

#define PMUCTL_BEGIN(name) ((void)pmuctl_marker(name, __builtin_constant_p(name), 0))
#define PMUCTL_END(name) ((void)pmuctl_marker(name, __builtin_constant_p(name), 1))
#define PMUCTL_SCOPE(name) \
    const struct pmuctl_scope PMUCTL_JOIN_(pmuctl_scope_, __COUNTER__) __attribute__((cleanup(pmuctl_end_scope), unused)) = \
        {pmuctl_marker(name, __builtin_constant_p(name), 0), __builtin_constant_p(name)}
#define PMUCTL_JOIN_(a, b) PMUCTL_PASTE_(a, b)
#define PMUCTL_PASTE_(a, b) a##b

/* What runs at every marker is one function. What runs seldom is kept out of it. None of it is
 * for ThreadSanitizer, which cannot see that a thread has ended before its state is reused. */
#define PMUCTL_HOT_ static __inline__ __attribute__((always_inline))
#define PMUCTL_COLD_ static __attribute__((noinline, cold, no_sanitize_thread))

#pragma GCC diagnostic push
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
extern "C" {
#else
#pragma GCC diagnostic ignored "-Wdeclaration-after-statement"
#endif

/* These two are weak, so all of a program's files and libraries share one copy and one set of counters. */
extern __attribute__((weak, visibility("default"))) int pmuctl_is_absent;
__attribute__((weak, visibility("default"), no_sanitize_thread)) void pmuctl_mark(const char *name, uint64_t *file, int ends);
int pmuctl_is_absent;

/* A literal is known again by its address and by a number for its source file. The address alone
 * could be that of another literal, once a library has been unloaded. */
PMUCTL_HOT_ const char *pmuctl_marker(const char *name, int is_literal, int ends) {
    static uint64_t file;
    if (!__atomic_load_n(&pmuctl_is_absent, __ATOMIC_RELAXED)) pmuctl_mark(name, is_literal ? &file : 0, ends);
    return name;
}

struct pmuctl_scope { const char *name; long is_literal; };

static __inline__ void pmuctl_end_scope(const struct pmuctl_scope *scope) {
    pmuctl_marker(scope->name, scope->is_literal != 0, 1);
}

/* Markers are counted in the regions around them, so they are to be short even in a debug build. */
#if !defined __OPTIMIZE__ && !defined __clang__
#pragma GCC push_options
#pragma GCC optimize("O2")
#endif

/* ---- The table, a file that pmuctl prepares before the program starts and reads after it ends. ---- */

enum { PMUCTL_EVENTS_ = 64, PMUCTL_WORDS_ = 2 + 4 * PMUCTL_EVENTS_, PMUCTL_NAME_ = 255 };

/* The events from `first` on are one kernel group, whose part of a reading starts at `word`. */
struct pmuctl_group { uint64_t first, members, word, may_map; };

/* Where in the table an event's perf_event_attr is, and its filter if it has one. */
struct pmuctl_event { uint64_t attr, filter; };

struct pmuctl_table {
    uint64_t magic, version, size, first_record, record_size, capacity, words, groups;
    uint64_t claimed, serial, dropped; /* The program adds to these three. */
    struct pmuctl_group group[PMUCTL_EVENTS_];
    struct pmuctl_event event[PMUCTL_EVENTS_];
};

/* One region in one thread. Three readings follow it: the start of the open call, and two totals. */
struct pmuctl_record {
    uint64_t thread, pid, tid, number, parent, depth, stray_ends, error, calls, length;
    struct pmuctl_record *next, *outer; /* These mean nothing to pmuctl. */
    char thread_name[16], name[PMUCTL_NAME_ + 1];
};

/* ---- The machine. System calls are made directly, so errno never changes. ---- */

static __inline__ long pmuctl_call(long number, long a, long b, long c, long d, long e) {
#ifdef __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ __volatile__("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                         : "rcx", "r11", "memory");
    return number;
#else
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e, x5 __asm__("x5") = 0, x8 __asm__("x8") = number;
    __asm__ __volatile__("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    return x0;
#endif
}

#ifdef __x86_64__
#define PMUCTL_FENCE_ "lfence"

PMUCTL_HOT_ uint64_t pmuctl_ticks(void) { return __builtin_ia32_rdtsc(); }

PMUCTL_HOT_ uint64_t pmuctl_hardware_counter(uint32_t number) {
    uint64_t low, high;
    __asm__ __volatile__("rdpmc" : "=a"(low), "=d"(high) : "c"(number));
    return high << 32 | low;
}
#else
#define PMUCTL_FENCE_ "isb"
#define PMUCTL_MRS_(name) { uint64_t value; __asm__ __volatile__("mrs %0, " name : "=r"(value)); return value; }
#define PMUCTL_ONE_(n) case n: PMUCTL_MRS_("pmevcntr" #n "_el0")
#define PMUCTL_FIVE_(a, b, c, d, e) PMUCTL_ONE_(a) PMUCTL_ONE_(b) PMUCTL_ONE_(c) PMUCTL_ONE_(d) PMUCTL_ONE_(e)

PMUCTL_HOT_ uint64_t pmuctl_ticks(void) PMUCTL_MRS_("cntvct_el0")

PMUCTL_HOT_ uint64_t pmuctl_hardware_counter(uint32_t number) {
    switch (number) {
        PMUCTL_FIVE_(0, 1, 2, 3, 4) PMUCTL_FIVE_(5, 6, 7, 8, 9) PMUCTL_FIVE_(10, 11, 12, 13, 14)
        PMUCTL_FIVE_(15, 16, 17, 18, 19) PMUCTL_FIVE_(20, 21, 22, 23, 24) PMUCTL_FIVE_(25, 26, 27, 28, 29)
        PMUCTL_ONE_(30)
        default: PMUCTL_MRS_("pmccntr_el0")
    }
}
#endif

/* Linux's own numbers, which its headers would bring in with hundreds of other names. */
enum {
    PMUCTL_OPEN_FLAGS_ = 02 | 0400 | 04000 | 02000000, /* O_RDWR, O_NOCTTY, O_NONBLOCK, O_CLOEXEC */
    PMUCTL_AT_FDCWD_ = -100, PMUCTL_PR_GET_NAME_ = 16, PMUCTL_ESRCH_ = 3, PMUCTL_EBADF_ = 9, PMUCTL_EFAULT_ = 14,
    PMUCTL_READ_ = 1, PMUCTL_READ_WRITE_ = 3, PMUCTL_SHARED_ = 1, PMUCTL_PRIVATE_ANONYMOUS_ = 0x22,
    PMUCTL_WIPEONFORK_ = 18, PMUCTL_POPULATE_WRITE_ = 23, PMUCTL_FD_CLOEXEC_ = 8, PMUCTL_CAP_USER_RDPMC_ = 4,
    PMUCTL_IOC_ENABLE_ = 0x2400, PMUCTL_IOC_SET_FILTER_ = 0x40082406
};
#define PMUCTL_IOC_ID_ 0x80082407L

/* The start of the kernel's perf_event_mmap_page. */
struct pmuctl_page {
    uint32_t version, compatible_version, lock, index;
    uint64_t offset, enabled, running, capabilities;
    uint16_t width, shift;
    uint32_t multiplier;
};

static __inline__ void *pmuctl_map(uint64_t size, long protection, long flags, long fd) {
    long address = pmuctl_call(SYS_mmap, 0, (long)size, protection, flags, fd);
    return address < 0 ? 0 : (void *)address;
}

static __inline__ void pmuctl_unmap(const void *address, uint64_t size) {
    pmuctl_call(SYS_munmap, (long)address, (long)size, 0, 0, 0);
}

/* ---- A thread's counters. ---- */

enum { PMUCTL_THREADS_ = 4096, PMUCTL_BUCKETS_ = 128, PMUCTL_LITERALS_ = 256 };

/* An open event, whose id is never 0. */
struct pmuctl_counter { uint64_t id; long fd; };

/* An open group. Its members' pages are those just before `pages_end`, and it has a `leader` only
 * if they can all be read directly. */
struct pmuctl_open_group {
    const struct pmuctl_page *leader, *const *pages_end;
    const struct pmuctl_counter *counter;
    long members, word, unused_bits;
};

struct pmuctl_literal { const char *name; uint64_t file; struct pmuctl_record *record; };

/* A thread's state is wiped in a forked child, whose counters would be its parent's, without their pages. */
struct pmuctl_thread {
    long tid, pid;
    const void *owner; /* The address of the thread's own pointer to this. */
    struct pmuctl_table *table;
    uint64_t serial, error, words;
    char name[16];
    struct pmuctl_record *innermost, *buckets[PMUCTL_BUCKETS_];
    struct pmuctl_literal literals[PMUCTL_LITERALS_];
    struct pmuctl_open_group *groups_end, groups[PMUCTL_EVENTS_];
    struct pmuctl_counter counters[PMUCTL_EVENTS_];
    const struct pmuctl_page *pages[PMUCTL_EVENTS_];
};

/* The program may have closed the descriptor, and opened a file of its own under the same number. */
PMUCTL_COLD_ int pmuctl_is_open(const struct pmuctl_counter *counter) {
    uint64_t id = 0;
    if (counter->id) pmuctl_call(SYS_ioctl, counter->fd, PMUCTL_IOC_ID_, (long)&id, 0, 0);
    return id && id == counter->id;
}

/* Returns 0, or a negated errno. */
PMUCTL_COLD_ long pmuctl_add_group(struct pmuctl_thread *thread, const struct pmuctl_group *planned) {
    struct pmuctl_counter *counters = &thread->counters[planned->first];
    const struct pmuctl_page **pages = &thread->pages[planned->first];
    long table = (long)thread->table;
    int is_direct = planned->may_map != 0;
    for (uint64_t i = 0; i < planned->members; i++) {
        const struct pmuctl_event *event = &thread->table->event[planned->first + i];
        long fd = pmuctl_call(SYS_perf_event_open, table + (long)event->attr, 0, -1, i ? counters->fd : -1, PMUCTL_FD_CLOEXEC_);
        long error = fd < 0 ? fd : pmuctl_call(SYS_ioctl, fd, PMUCTL_IOC_ID_, (long)&counters[i].id, 0, 0);
        counters[i].fd = fd;
        if (!error && event->filter)
            error = pmuctl_call(SYS_ioctl, fd, PMUCTL_IOC_SET_FILTER_, table + (long)event->filter, 0, 0);
        if (error) return error;
        if (is_direct) pages[i] = (struct pmuctl_page *)pmuctl_map(1, PMUCTL_READ_, PMUCTL_SHARED_, fd);
        is_direct = pages[i] && pages[i]->capabilities & PMUCTL_CAP_USER_RDPMC_ && pages[i]->width == pages[0]->width;
    }
    struct pmuctl_open_group *group = thread->groups_end++;
    group->leader = is_direct ? pages[0] : 0;
    group->pages_end = pages + planned->members;
    group->counter = counters;
    group->members = (long)planned->members;
    group->word = (long)planned->word;
    group->unused_bits = is_direct ? 64 - pages[0]->width : 0;
    return pmuctl_call(SYS_ioctl, counters->fd, PMUCTL_IOC_ENABLE_, 0, 0, 0);
}

/* A page changes only while its own thread is interrupted, so only the compiler must keep its order. */
#define PMUCTL_IN_ORDER_(instruction) __asm__ __volatile__(instruction ::: "memory")

/* Fills `part` as read() would, but for its first word. The times are stale, yet their difference is
 * right. This fails if the group is off the counters, or the kernel interfered. */
PMUCTL_HOT_ int pmuctl_read_directly(const struct pmuctl_open_group *group, uint64_t *part) {
    const struct pmuctl_page *leader = group->leader, *const *pages_end = group->pages_end;
    const int unused_bits = (int)group->unused_bits;
    long member = -group->members;
    uint64_t *counts_end = part + 3 - member;
    uint32_t leaders_lock = leader->lock;
    PMUCTL_IN_ORDER_(PMUCTL_FENCE_);
    part[1] = leader->enabled;
    part[2] = leader->running;
    do {
        const struct pmuctl_page *page = pages_end[member];
        uint32_t lock = page->lock, number;
        PMUCTL_IN_ORDER_("");
        if (__builtin_sub_overflow(page->index, 1u, &number)) return 0;
        uint64_t value = pmuctl_hardware_counter(number);
        counts_end[member] = page->offset + (uint64_t)((int64_t)(value << unused_bits) >> unused_bits);
        PMUCTL_IN_ORDER_("");
        if (page->lock != lock) return 0;
    } while (++member);
    return leader->lock == leaders_lock;
}

PMUCTL_COLD_ void pmuctl_read_by_call(struct pmuctl_thread *thread, const struct pmuctl_open_group *group, uint64_t *part) {
    long size = 8 * (3 + group->members);
    if (thread->error) return;
    if (!pmuctl_is_open(group->counter) || pmuctl_call(SYS_read, group->counter->fd, (long)part, size, 0, 0) != size)
        thread->error = PMUCTL_EBADF_;
}

PMUCTL_HOT_ void pmuctl_read_group(struct pmuctl_thread *thread, const struct pmuctl_open_group *group, uint64_t *reading) {
    if (!group->leader || !pmuctl_read_directly(group, reading + group->word))
        pmuctl_read_by_call(thread, group, reading + group->word);
}

/* ---- A thread's first marker. ---- */

/* A setuid program must not write to a file that its caller names. */
char *pmuctl_secure_getenv(const char *name) __asm__("secure_getenv");

static __inline__ struct pmuctl_table *pmuctl_map_table(void) {
    const char *path = pmuctl_secure_getenv("PMUCTL_REGIONS");
    long fd = path ? pmuctl_call(SYS_openat, PMUCTL_AT_FDCWD_, (long)path, PMUCTL_OPEN_FLAGS_, 0, 0) : -1;
    if (fd < 0) return 0;
    uint64_t head[3] = {0, 0, 0};
    void *table = 0;
    pmuctl_call(SYS_pread64, fd, (long)head, sizeof head, 0, 0);
    if (!__builtin_memcmp(head, "pmuctlRG", 8) && head[1] == 1)
        table = pmuctl_map(head[2], PMUCTL_READ_WRITE_, PMUCTL_SHARED_, fd);
    pmuctl_call(SYS_close, fd, 0, 0, 0, 0);
    return (struct pmuctl_table *)table;
}

/* Says that this process's markers are lost, in a way that takes neither a descriptor nor memory. */
static __inline__ void pmuctl_report_missed(void) {
    const char *path = pmuctl_secure_getenv("PMUCTL_MISSED");
    if (path) pmuctl_call(SYS_mkdirat, PMUCTL_AT_FDCWD_, (long)path, 0700, 0, 0);
}

/* Makes `mine` the process's one mapping of its kind, unless another thread has been quicker. */
static __inline__ void *pmuctl_share(void **shared, void *mine, uint64_t size) {
    void *first = 0;
    if (__atomic_compare_exchange_n(shared, &first, mine, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) return mine;
    pmuctl_unmap(mine, size);
    return first;
}

typedef long pmuctl_word __attribute__((may_alias));

/* Room for every thread's state. Those that have ever been used come first. */
static void *pmuctl_all_threads;

/* Makes a state `tid`'s if it is unused, or its thread has ended. */
PMUCTL_COLD_ int pmuctl_take_over(struct pmuctl_thread *thread, long pid, long tid) {
    long holder = __atomic_load_n(&thread->tid, __ATOMIC_RELAXED);
    if (holder && pmuctl_call(SYS_tgkill, pid, holder, 0, 0, 0) != -PMUCTL_ESRCH_) return 0;
    return __atomic_compare_exchange_n(&thread->tid, &holder, tid, 0, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

PMUCTL_COLD_ void pmuctl_close_counters(struct pmuctl_thread *thread) {
    __atomic_store_n(&thread->owner, (const void *)0, __ATOMIC_SEQ_CST);
    for (int i = 0; i < PMUCTL_EVENTS_; i++) {
        if (thread->pages[i]) pmuctl_unmap(thread->pages[i], 1);
        thread->pages[i] = 0;
        if (pmuctl_is_open(&thread->counters[i])) pmuctl_call(SYS_close, thread->counters[i].fd, 0, 0, 0, 0);
    }
}

/* States are reused, so that nothing has to run at a thread's end. */
PMUCTL_COLD_ struct pmuctl_thread *pmuctl_claim_thread(void) {
    const uint64_t size = PMUCTL_THREADS_ * sizeof(struct pmuctl_thread);
    void *all = __atomic_load_n(&pmuctl_all_threads, __ATOMIC_ACQUIRE);
    if (!all) {
        all = pmuctl_map(size, PMUCTL_READ_WRITE_, PMUCTL_PRIVATE_ANONYMOUS_, -1);
        if (!all || pmuctl_call(SYS_madvise, (long)all, (long)size, PMUCTL_WIPEONFORK_, 0, 0)) return 0;
        all = pmuctl_share(&pmuctl_all_threads, all, size);
    }
    long pid = pmuctl_call(SYS_getpid, 0, 0, 0, 0, 0), tid = pmuctl_call(SYS_gettid, 0, 0, 0, 0, 0);
    for (int i = 0; i < PMUCTL_THREADS_; i++) {
        struct pmuctl_thread *thread = (struct pmuctl_thread *)all + i;
        if (!pmuctl_take_over(thread, pid, tid)) continue;
        pmuctl_close_counters(thread);
        for (volatile pmuctl_word *word = &thread->pid; word < (pmuctl_word *)(thread + 1); word++) *word = 0;
        thread->pid = pid;
        return thread;
    }
    return 0;
}

PMUCTL_COLD_ struct pmuctl_thread *pmuctl_start_thread(const void *owner) {
    static void *shared;
    /* This stays set in a thread that could not start, and keeps out a signal handler's markers. */
    static __thread volatile int is_starting;
    struct pmuctl_table *table = (struct pmuctl_table *)__atomic_load_n(&shared, __ATOMIC_ACQUIRE);
    if (!table) {
        table = pmuctl_map_table();
        if (!table) {
            pmuctl_report_missed();
            __atomic_store_n(&pmuctl_is_absent, !__atomic_load_n(&shared, __ATOMIC_ACQUIRE), __ATOMIC_RELAXED);
            return 0;
        }
        table = (struct pmuctl_table *)pmuctl_share(&shared, table, table->size);
    }
    struct pmuctl_thread *thread = 0;
    if (!is_starting) {
        is_starting = 1;
        thread = pmuctl_claim_thread();
    }
    if (!thread) {
        __atomic_fetch_add(&table->dropped, 1, __ATOMIC_RELAXED);
        return 0;
    }
    thread->table = table;
    thread->words = table->words;
    thread->groups_end = thread->groups;
    thread->serial = __atomic_add_fetch(&table->serial, 1, __ATOMIC_RELAXED);
    pmuctl_call(SYS_prctl, PMUCTL_PR_GET_NAME_, (long)thread->name, 0, 0, 0);
    for (uint64_t i = 0; i < table->groups && !thread->error; i++)
        thread->error = (uint64_t)-pmuctl_add_group(thread, &table->group[i]);
    thread->owner = owner;
    is_starting = 0;
    return thread;
}

/* ---- Regions. ---- */

PMUCTL_HOT_ uint64_t pmuctl_number_if_open(const struct pmuctl_record *record) {
    return record && record->depth ? record->number : 0;
}

PMUCTL_COLD_ struct pmuctl_record *
pmuctl_add_record(struct pmuctl_thread *thread, struct pmuctl_record **bucket, const char *name, uint64_t length) {
    struct pmuctl_table *table = thread->table;
    uint64_t index = __atomic_fetch_add(&table->claimed, 1, __ATOMIC_RELAXED);
    uint64_t at = table->first_record + index * table->record_size, page = at >> 16 << 16;
    /* Asking for the memory spares the enclosing regions a page fault, and the program a SIGBUS if there is none. */
    if (index >= table->capacity || pmuctl_call(SYS_madvise, (long)table + (long)page, (long)(at + table->record_size - page),
                                                PMUCTL_POPULATE_WRITE_, 0, 0) == -PMUCTL_EFAULT_) {
        __atomic_fetch_add(&table->dropped, 1, __ATOMIC_RELAXED);
        return 0;
    }
    struct pmuctl_record *record = (struct pmuctl_record *)((uint64_t)table + at);
    record->pid = (uint64_t)thread->pid;
    record->tid = (uint64_t)thread->tid;
    record->number = index + 1;
    record->parent = pmuctl_number_if_open(thread->innermost);
    record->length = length;
    for (uint64_t i = 0; i < sizeof thread->name; i++) record->thread_name[i] = thread->name[i];
    for (uint64_t i = 0; i < length && i < PMUCTL_NAME_; i++) record->name[i] = name[i];
    __atomic_store_n(&record->thread, thread->serial, __ATOMIC_RELEASE);
    record->next = *bucket;
    return *bucket = record;
}

static __attribute__((noinline, no_sanitize_thread)) struct pmuctl_record *
pmuctl_record_named(struct pmuctl_thread *thread, const char *name) {
    uint64_t length = 0, hash = 0;
    for (; name && name[length]; length++) hash = 33 * hash + (uint64_t)name[length];
    uint64_t kept = length < PMUCTL_NAME_ ? length : (uint64_t)PMUCTL_NAME_;
    struct pmuctl_record **bucket = &thread->buckets[hash % PMUCTL_BUCKETS_];
    for (struct pmuctl_record *record = *bucket; record; record = record->next)
        if (record->length == length && (!name || !__builtin_memcmp(record->name, name, kept))) return record;
    return pmuctl_add_record(thread, bucket, name, length);
}

/* An entry is filled only while it is empty, so a signal handler's marker never finds one half changed. */
PMUCTL_COLD_ struct pmuctl_record *
pmuctl_learn_literal(struct pmuctl_thread *thread, struct pmuctl_literal *literal, const char *name, uint64_t *file) {
    struct pmuctl_record *record = pmuctl_record_named(thread, name), *none = 0;
    if (!__atomic_load_n(file, __ATOMIC_RELAXED))
        __atomic_store_n(file, __atomic_add_fetch(&thread->table->serial, 1, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
    if (record && __atomic_compare_exchange_n(&literal->record, &none, record, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        literal->file = __atomic_load_n(file, __ATOMIC_RELAXED);
        __atomic_store_n(&literal->name, name, __ATOMIC_RELEASE);
    }
    return record;
}

PMUCTL_HOT_ struct pmuctl_record *pmuctl_find_record(struct pmuctl_thread *thread, const char *name, uint64_t *file) {
    if (!file) return pmuctl_record_named(thread, name);
    /* The low bits of an address are the same in every run, and so then is the cost of a marker. */
    struct pmuctl_literal *literal = &thread->literals[(uint64_t)name % PMUCTL_LITERALS_];
    if (literal->name == name && literal->file == __atomic_load_n(file, __ATOMIC_RELAXED)) return literal->record;
    return pmuctl_learn_literal(thread, literal, name, file);
}

/* The reading comes last here and first at the end, so that little of the markers is inside the region. */
PMUCTL_HOT_ void pmuctl_begin(struct pmuctl_thread *thread, const char *name, uint64_t *file) {
    struct pmuctl_record *record = pmuctl_find_record(thread, name, file);
    if (!record || record->depth++) return;
    record->outer = thread->innermost;
    thread->innermost = record;
    uint64_t *start = (uint64_t *)(record + 1);
    for (const struct pmuctl_open_group *group = thread->groups; group != thread->groups_end; group++)
        pmuctl_read_group(thread, group, start);
    start[0] = pmuctl_ticks();
}

/* Readings have an even number of words, and are added up two at a time. */
typedef uint64_t pmuctl_two_words __attribute__((vector_size(16), may_alias));

PMUCTL_HOT_ void pmuctl_end(struct pmuctl_thread *thread, const char *name, uint64_t *file) {
    pmuctl_two_words now[PMUCTL_WORDS_ / 2];
    *(uint64_t *)now = pmuctl_ticks();
    for (const struct pmuctl_open_group *group = thread->groups_end; group != thread->groups;)
        pmuctl_read_group(thread, --group, (uint64_t *)now);

    struct pmuctl_record *record = pmuctl_find_record(thread, name, file);
    if (!record) return;
    if (record->depth != 1) {
        if (record->depth) record->depth--;
        else record->stray_ends++;
        return;
    }
    /* The new totals go beside the old, and one store makes them current. So a crash cannot tear them. */
    uint64_t size = thread->words / 2, calls = record->calls, i = 0;
    pmuctl_two_words *start = (pmuctl_two_words *)(void *)(record + 1), *even = start + size, *odd = even + size;
    pmuctl_two_words *before = calls % 2 ? odd : even, *after = calls % 2 ? even : odd;
    do after[i] = before[i] + now[i] - start[i];
    while (++i != size);
    record->error = thread->error;
    __atomic_store_n(&record->calls, calls + 1, __ATOMIC_RELEASE);
    if (record->parent && record->parent != pmuctl_number_if_open(record->outer)) record->parent = 0;
    if (thread->innermost == record) thread->innermost = record->outer;
    __atomic_store_n(&record->depth, 0, __ATOMIC_RELEASE);
}

#if defined __PIC__ && !defined __PIE__
/* A plugin that is loaded again and again must not use up the program's descriptors. This also runs at
 * exit, when markers may still come, so it spares other live threads and a region that is open. */
static __attribute__((destructor(101), no_sanitize_thread)) void pmuctl_unload(void) {
    struct pmuctl_thread *all = (struct pmuctl_thread *)__atomic_load_n(&pmuctl_all_threads, __ATOMIC_ACQUIRE);
    if (!all) return;
    long tid = pmuctl_call(SYS_gettid, 0, 0, 0, 0, 0);
    for (struct pmuctl_thread *thread = all; thread != all + PMUCTL_THREADS_ && thread->tid; thread++) {
        int is_own_and_idle = thread->tid == tid && !pmuctl_number_if_open(thread->innermost);
        if (is_own_and_idle || pmuctl_take_over(thread, thread->pid, tid)) pmuctl_close_counters(thread);
    }
}
#endif

void pmuctl_mark(const char *name, uint64_t *file, int ends) {
    static __thread struct pmuctl_thread *self;
    struct pmuctl_thread *thread = self;
    if (!thread || thread->owner != &self) thread = self = pmuctl_start_thread(&self);
    if (!thread) return;
    if (ends) pmuctl_end(thread, name, file);
    else pmuctl_begin(thread, name, file);
}

#if !defined __OPTIMIZE__ && !defined __clang__
#pragma GCC pop_options
#endif
#ifdef __cplusplus
}
#endif
#pragma GCC diagnostic pop

#endif
#endif
