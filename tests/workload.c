/* Work of a known size. One unit is one write to address 0x20000000 and one getppid call.
 *
 *   workload N                  N units
 *   workload N threads K        N units in each of K threads
 *   workload N children K       N units in each of K children, one after another
 *   workload N storm K          the same in K threads, a few at a time, once stdin has ended;
 *                               until then it starts idle threads as fast as it can
 *   workload 0 idle K           K threads that wait for stdin to end
 *   workload ERRNO filtered CMD...   runs CMD under a seccomp filter that fails perf_event_open
 *   workload ERRNO no-pidfd CMD...   the same with pidfd_open
 */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int *const watched = (int *)0x20000000;
static long units;

static void *work(void *unused) {
    for (long i = 0; i < units; i++) {
        *watched = 1;
        syscall(SYS_getppid);
    }
    return unused;
}

static void *idle(void *unused) { return unused; }

static void *await_end(void *unused) {
    poll(&(struct pollfd){0, POLLIN, 0}, 1, -1);
    return unused;
}

static void in_threads(void *(*body)(void *), int count) {
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], 0, body, 0)) exit(2);
    for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
}

static void run_filtered(int call, int error, char **command) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        execvp(command[0], command);
    exit(2);
}

int main(int argc, char **argv) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    if (argc < 2 || mmap((void *)watched, 4096, PROT_READ | PROT_WRITE, flags, -1, 0) != watched) return 2;
    units = atol(argv[1]);
    if (argc == 2) return work(0), 0;
    int copies = argc > 3 ? atoi(argv[3]) : 1;
    if (!strcmp(argv[2], "threads")) {
        in_threads(work, copies);
    } else if (!strcmp(argv[2], "storm")) {
        while (!poll(&(struct pollfd){0, POLLIN, 0}, 1, 0)) in_threads(idle, 4);
        for (; copies > 0; copies -= 4) in_threads(work, copies < 4 ? copies : 4);
    } else if (!strcmp(argv[2], "idle")) {
        in_threads(await_end, copies);
    } else if (!strcmp(argv[2], "filtered") && argc > 3) {
        run_filtered(SYS_perf_event_open, units, argv + 3);
    } else if (!strcmp(argv[2], "no-pidfd") && argc > 3) {
        run_filtered(SYS_pidfd_open, units, argv + 3);
    } else if (!strcmp(argv[2], "children")) {
        for (int i = 0; i < copies; i++) {
            if (!fork()) work(0), _exit(0);
            wait(0);
        }
    } else {
        return 2;
    }
    return 0;
}
