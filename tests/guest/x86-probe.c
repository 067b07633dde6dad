/* An x86 workload with known counts, and the controls of x86-guest's PMU. See x86.md.
 *
 *   x86-probe u20 k5 c1000 p1 u10    steps, run in order:
 *
 *   uN          N million instructions in user mode
 *   kN          N MiB read from /dev/zero, in the kernel
 *   cN          N CPUID instructions
 *   pN          enter phase N
 *   rCODE=RATE  make the event CODE (hex) count RATE per million instructions
 *   tA,B,...    set PERF_METRICS's eight fields, in 255ths
 *   z           return to phase 0 and the default rates
 *
 *   x86-probe rate CODE [EXTRA [UNIT [PHASE]]]    prints a hashed rate; all four are hex
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RESET = 0x504d5500, PHASE, RATE, FRACTIONS };

static char sink[1 << 20];

static uint32_t cpuid(uint32_t leaf, uint64_t rbx, uint64_t rcx) {
    __asm__ volatile("cpuid" : "+a"(leaf), "+b"(rbx), "+c"(rcx) : : "rdx");
    return leaf;
}

static void control(uint32_t order, uint64_t rbx, uint64_t rcx) {
    if (cpuid(order, rbx, rcx) == RESET) return;
    fputs("x86-probe: this step works only in x86-guest\n", stderr);
    exit(2);
}

static int print_rate(int count, char **words) {
    uint64_t h = 0;
    for (int i = 0; i < 4; i++) {
        h = (h ^ (i < count ? strtoull(words[i], NULL, 16) : 0)) * 0x9e3779b97f4a7c15;
        h ^= h >> 32;
    }
    return printf("%d\n", 1000 + (int)(h % 99000)) < 0;
}

int main(int argc, char **argv) {
    if (argc > 2 && !strcmp(argv[1], "rate")) return print_rate(argc - 2, argv + 2);
    int zero = open("/dev/zero", O_RDONLY);
    for (int i = 1; i < argc; i++) {
        char step = argv[i][0], *rest = argv[i];
        uint64_t n = step ? strtoull(rest + 1, &rest, step == 'r' ? 16 : 10) : 0;
        if (step == 'u' && n) {
            n *= 100000; /* turns of ten instructions */
            __asm__ volatile("1: .rept 8\n nop\n .endr\n dec %0\n jnz 1b" : "+r"(n) : : "cc");
        } else if (step == 'k') {
            while (n--)
                if (read(zero, sink, sizeof sink) < 0) return 1;
        } else if (step == 'c') {
            while (n--) cpuid(0, 0, 0);
        } else if (step == 'p') {
            control(PHASE, n, 0);
        } else if (step == 'r' && *rest == '=') {
            control(RATE, n, strtoull(rest + 1, NULL, 10));
        } else if (step == 't') {
            for (int shift = 8; shift < 64 && *rest == ','; shift += 8)
                n |= strtoull(rest + 1, &rest, 10) << shift;
            control(FRACTIONS, n, 0);
        } else if (step == 'z') {
            control(RESET, 0, 0);
        } else {
            fprintf(stderr, "x86-probe: bad step '%s'\n", argv[i]);
            return 2;
        }
    }
    return 0;
}
