/* The least that it takes to count each task by itself: four software events in one group, opened
 * under ptrace at the task's birth and read at its end. It keeps no names and prints no rows.
 *
 *   bare-tracer COMMAND...
 */
#define _GNU_SOURCE
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EVENTS = 4, MOST_IDS = 1 << 22 };

static const uint64_t configs[EVENTS] = {PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_CONTEXT_SWITCHES,
                                         PERF_COUNT_SW_CPU_MIGRATIONS, PERF_COUNT_SW_PAGE_FAULTS_MIN};
static int groups[MOST_IDS][EVENTS];

static void require(int condition, const char *what) {
    if (condition) return;
    perror(what);
    exit(1);
}

static void open_group(pid_t tid) {
    int *group = groups[tid];
    for (int i = 0; i < EVENTS; i++) {
        struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .size = sizeof attr,
                                       .config = configs[i], .read_format = PERF_FORMAT_GROUP};
        group[i] = syscall(SYS_perf_event_open, &attr, tid, -1, i ? group[0] : -1, 0);
        require(group[i] >= 0, "perf_event_open");
    }
}

static void close_group(pid_t tid) {
    uint64_t record[1 + EVENTS];
    require(read(groups[tid][0], record, sizeof record) == sizeof record, "read");
    for (int i = EVENTS - 1; i >= 0; i--) close(groups[tid][i]);
    groups[tid][0] = 0;
}

int main(int argc, char **argv) {
    int go[2];
    char byte = 0;
    require(argc > 1 && pipe(go) == 0, "usage: bare-tracer COMMAND...");
    pid_t command = fork();
    if (command == 0) {
        if (read(go[0], &byte, 1) == 1) execvp(argv[1], argv + 1);
        _exit(127);
    }
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    require(ptrace(PTRACE_SEIZE, command, 0, options) == 0, "ptrace");
    open_group(command);
    require(write(go[1], &byte, 1) == 1, "write");
    for (;;) {
        int status;
        pid_t tid = waitpid(-1, &status, __WALL);
        require(tid > 0, "waitpid");
        if (WIFSTOPPED(status)) {
            if (!groups[tid][0]) open_group(tid);
            long signal = status >> 16 ? 0 : WSTOPSIG(status);
            ptrace(PTRACE_CONT, tid, 0, signal);
        } else if (groups[tid][0]) {
            close_group(tid);
            if (tid == command) return !WIFEXITED(status) || WEXITSTATUS(status);
        }
    }
}
