/* Tasks that each do a known amount of work. One unit is one write to address 0x20000000. A task
 * takes its name just before it ends, so a row shows that name only if it has the last one.
 * With TASKS_SPIN=N in the environment, a unit also takes N instructions, where N is even.
 *
 *   tasks family        main does 1 unit, and starts, one after another:
 *                         thread, 2 units, which starts nested, 3 units
 *                         forked, a process, 4 units, which starts its-thread, 5 units
 *                         vforked, a process that shares main's memory, 6 units
 *                         killed, a process, 7 units, which then sleeps until SIGKILL
 *                         displaced, a process, 8 units, whose second thread does 9 units and
 *                           then execs `tasks named reborn 10`
 *   tasks named NAME N  N units
 *   tasks threads K     K threads, a few at a time, of which the Ith does I % 7 units and is called tI
 *   tasks children K    the same in processes, one at a time
 *   tasks crowd K       K threads that are all alive at once, and do 1 unit each
 *   tasks reuse         two processes with one pid: first, 1 unit, and second, 2 units. It needs a
 *                       pid namespace of its own
 *   tasks later         prints a line and reads one. Then main does 1 unit, a new thread called
 *                       late 2 and a process called child 3. Then it prints and reads a line again
 *   tasks killing K     K processes that fork as fast as they can, until they are killed
 *   tasks undumpable    main does 1 unit, makes itself undumpable, starts late, 2 units, and exits 3
 *   tasks no-ptrace COMMAND...   runs the command under a seccomp filter that refuses ptrace
 */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int *const watched = (int *)0x20000000;
static char *program;
static long turns_in_a_unit;
static pthread_barrier_t all_alive;

static void require(int condition) {
    if (!condition) _exit(2);
}

static void spin(long turns) {
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(turns) : : "cc");
#endif
}

static void work(const char *name, long units) {
    if (units * turns_in_a_unit > 0) spin(units * turns_in_a_unit);
    while (units-- > 0) *watched = 1;
    prctl(PR_SET_NAME, name);
}

static pthread_t start_thread(void *(*body)(void *), long argument) {
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    require(pthread_create(&thread, &small, body, (void *)argument) == 0);
    return thread;
}

static void in_thread(void *(*body)(void *)) { pthread_join(start_thread(body, 0), 0); }

static pid_t in_child(const char *name, long units, void *(*thread)(void *)) {
    pid_t child = fork();
    if (child == 0) {
        work(name, units);
        if (thread) in_thread(thread);
        _exit(0);
    }
    require(child > 0 && waitpid(child, 0, 0) == child);
    return child;
}

static void *nested(void *unused) { return work("nested", 3), unused; }

static void *thread(void *unused) { return in_thread(nested), work("thread", 2), unused; }

static void *its_thread(void *unused) { return work("its-thread", 5), unused; }

static void *late(void *unused) { return work("late", 2), unused; }

static void *displacing(void *unused) {
    work("displacing", 9);
    execlp(program, program, "named", "reborn", "10", (char *)0);
    return require(0), unused;
}

static void *numbered(void *number) {
    char name[24];
    snprintf(name, sizeof name, "t%ld", (long)number);
    return work(name, (long)number % 7), number;
}

static void *one_of_a_crowd(void *unused) {
    pthread_barrier_wait(&all_alive);
    return work("one", 1), unused;
}

static void family(void) {
    in_thread(thread);
    in_child("forked", 4, its_thread);
    if (vfork() == 0) work("vforked", 6), _exit(0);
    wait(0);

    int done[2];
    char byte = 0;
    require(pipe(done) == 0);
    pid_t victim = fork();
    if (victim == 0) {
        work("killed", 7);
        require(write(done[1], &byte, 1) == 1);
        for (;;) pause();
    }
    require(victim > 0 && read(done[0], &byte, 1) == 1);
    kill(victim, SIGKILL);
    wait(0);

    in_child("displaced", 8, displacing);
    work("main", 1);
}

static void threads(long count) {
    enum { AT_ONCE = 4 };
    pthread_t started[AT_ONCE];
    for (long first = 0; first < count; first += AT_ONCE) {
        long batch = count - first < AT_ONCE ? count - first : AT_ONCE;
        for (long i = 0; i < batch; i++) started[i] = start_thread(numbered, first + i);
        for (long i = 0; i < batch; i++) pthread_join(started[i], 0);
    }
}

static void children(long count) {
    for (long i = 0; i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "t%ld", i);
        in_child(name, i % 7, 0);
    }
}

static void crowd(long count) {
    pthread_t started[count];
    pthread_barrier_init(&all_alive, 0, count);
    for (long i = 0; i < count; i++) started[i] = start_thread(one_of_a_crowd, 0);
    for (long i = 0; i < count; i++) pthread_join(started[i], 0);
}

static void reuse(void) {
    pid_t first = in_child("first", 1, 0);
    FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
    require(last && fprintf(last, "%d", first - 1) > 0 && fclose(last) == 0);
    require(in_child("second", 2, 0) == first);
}

static void converse(const char *line) {
    puts(line);
    fflush(stdout);
    for (int c = 0; c != '\n' && c != EOF;) c = getchar();
}

static void later(void) {
    converse("ready");
    work("main", 1);
    in_thread(late);
    in_child("child", 3, 0);
    converse("done");
}

/* It returns once every descendant has ended, which one that is left stopped never would. */
static void killing(long count) {
    require(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    for (long i = 0; i < count; i++) {
        pid_t victim = fork();
        while (victim == 0) in_child("leaf", 0, 0);
        require(victim > 0);
        usleep(500 + 37 * (i % 40));
        kill(victim, SIGKILL);
        waitpid(victim, 0, 0);
    }
    while (wait(0) > 0) {}
}

static void undumpable(void) {
    work("main", 1);
    require(prctl(PR_SET_DUMPABLE, 0) == 0);
    in_thread(late);
    exit(3);
}

static void without_ptrace(char **command) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    execvp(command[0], command);
    require(0);
}

int main(int argc, char **argv) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    require(argc > 1 && mmap((void *)watched, 4096, PROT_READ | PROT_WRITE, flags, -1, 0) == watched);
    program = argv[0];
    const char *instructions = getenv("TASKS_SPIN");
    if (instructions) turns_in_a_unit = atol(instructions) / 2;
    const char *what = argv[1];
    long count = atol(argv[argc - 1]);
    if (!strcmp(what, "family")) family();
    else if (!strcmp(what, "named") && argc == 4) work(argv[2], count);
    else if (!strcmp(what, "threads")) threads(count);
    else if (!strcmp(what, "children")) children(count);
    else if (!strcmp(what, "crowd") && count > 0) crowd(count);
    else if (!strcmp(what, "reuse")) reuse();
    else if (!strcmp(what, "later")) later();
    else if (!strcmp(what, "killing")) killing(count);
    else if (!strcmp(what, "undumpable")) undumpable();
    else if (!strcmp(what, "no-ptrace") && argc > 2) without_ptrace(argv + 2);
    else return 2;
    return 0;
}
