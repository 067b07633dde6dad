/*
 * A synthetic x86 PMU: enough of the AMD and Intel programming interfaces for
 * Linux's perf drivers, with counts that a test can predict.
 *
 * Translated code keeps only a tally of instructions for each privilege mode.
 * Counters catch up with it whenever they are read or reprogrammed, and when
 * the tally reaches the earliest point at which one could overflow.
 * The big QEMU lock guards everything here.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "qemu/timer.h"
#include "cpu.h"
#include "accel/tcg/getpc.h"
#include "exec/helper-proto.h"
#include "hw/boards.h"
#include "hw/i386/apic_internal.h"
#include "tcg/helper-tcg.h"
#include "pmu.h"

#define MILLION      1000000    /* rates are per million instructions or ns */
#define WIDTH_MASK   MAKE_64BIT_MASK(0, 48)
#define CONTROL_LEAF 0x504d5500 /* "PMU" */

#define SEL_USR      BIT_ULL(16)
#define SEL_OS       BIT_ULL(17)
#define SEL_INT      BIT_ULL(20)
#define SEL_ANY      BIT_ULL(21)
#define SEL_EN       BIT_ULL(22)
#define SEL_GUEST    BIT_ULL(40)
#define SEL_HOST     BIT_ULL(41)
#define SEL_CODE     0xfffa4ffffULL /* event, umask, edge, any, inv, cmask */
#define AMD_EVENT    0xf000000ffULL /* all ones is Merge */
#define UMC_EN       BIT_ULL(31)

/* Counters are numbered as Intel's global registers number them. */
enum { FIXED = 32, SLOTS = FIXED + 3, COUNTERS, METRICS_BIT = 48 };
enum { USER, KERNEL };
enum { UNIT_CORE, UNIT_ATOM, UNIT_L3 = 0x100, UNIT_DF = 0x200, UNIT_UMC = 0x300 };
enum { UMCS = 2, UMC_COUNTERS = 4, L3_COUNTERS = 6 };

typedef struct Model {
    int family, model;    /* a model of -1 matches the whole family */
    int version;          /* Intel's perfmon version; 2 for AMD's PerfMonV2 */
    int general, fixed;
    int width;            /* slots per cycle; 0 without PERF_METRICS */
    uint16_t offcore[2];  /* the event codes that use each extra register */
    uint16_t ldlat, frontend[3];
    bool hybrid;
} Model;

static const Model models[] = {
    { 25, 1, 1, 6 },
    { 25, -1, 2, 6 },
    { 26, -1, 2, 6 },
    { 6, 44, 3, 4, 3, 0, { 0x1b7, 0x1bb }, 0x100b },
    { 6, 85, 4, 4, 3, 0, { 0x1b7, 0x1bb }, 0x1cd, { 0x1c6 } },
    { 6, 106, 5, 8, 4, 5, { 0x1b7, 0x1bb }, 0x1cd, { 0x1c6 } },
    { 6, 143, 5, 8, 4, 6, { 0x12a, 0x12b }, 0x1cd, { 0x1c6, 0x40ad, 0x4c2 } },
    { 6, 151, 5, 8, 4, 6, { 0x12a, 0x12b }, 0x1cd, { 0x1c6, 0x40ad, 0x4c2 }, true },
};
static const Model atom = { 6, 151, 5, 6, 3, 0, { 0x1b7, 0x2b7 }, 0x5d0, { 0 }, true };

typedef struct X86Pmu {
    const Model *model;
    CPUX86State *env;
    X86CPUTopoIDs ids;
    bool amd;
    uint64_t select[FIXED], value[COUNTERS];
    uint64_t fixed_ctrl, global_ctrl, status;
    uint64_t offcore[2], ldlat, frontend;
    double metrics[8];      /* the slots that fell to each PERF_METRICS field */
    int64_t seen[2];        /* the tally when the counters last caught up */
} X86Pmu;

typedef struct Uncore {
    int unit;
    uint64_t select, value;
    int64_t seen;
} Uncore;

/* What workloads set through CONTROL_LEAF. It holds for the whole machine. */
#define DEFAULT_FRACTIONS 0x3f240c1b55331166ULL
static uint64_t phase, fractions = DEFAULT_FRACTIONS;
static struct { uint64_t code, rate; } chosen[256];
static int chosen_count;

static GHashTable *uncores;

static X86Pmu *get_pmu(CPUX86State *env)
{
    if (!env->pmu) {
        uint32_t id = env->cpuid_version;
        int family = extract32(id, 8, 4) + extract32(id, 20, 8);
        int model = extract32(id, 4, 4) | extract32(id, 16, 4) << 4;
        X86Pmu *p = g_new0(X86Pmu, 1);

        for (int i = ARRAY_SIZE(models); i--;) {
            if (models[i].family == family &&
                (models[i].model == model || models[i].model < 0)) {
                p->model = &models[i];
            }
        }
        if (p->model && p->model->hybrid &&
            env_cpu(env)->cpu_index >= (current_machine->smp.cpus + 1) / 2) {
            p->model = &atom;
        }
        p->env = env;
        p->amd = IS_AMD_CPU(env);
        p->global_ctrl = p->model ? BIT_ULL(p->model->general) - 1 : 0;
        x86_topo_ids_from_apicid(env_archcpu(env)->apic_id, &env->topo_info, &p->ids);
        env->pmu = p;
    }
    return env->pmu->model ? env->pmu : NULL;
}

/* Rates */

static bool chosen_rate(uint64_t code, uint64_t *rate)
{
    for (int i = 0; i < chosen_count; i++) {
        if (chosen[i].code == code) {
            *rate = chosen[i].rate;
            return true;
        }
    }
    return false;
}

static uint64_t hashed_rate(uint64_t code, uint64_t extra, uint64_t unit)
{
    uint64_t words[] = { code, extra, unit, phase }, h = 0;

    for (int i = 0; i < ARRAY_SIZE(words); i++) {
        h = (h ^ words[i]) * 0x9e3779b97f4a7c15ULL;
        h ^= h >> 32;
    }
    return 1000 + h % 99000;
}

static uint64_t core_rate(X86Pmu *p, uint64_t code)
{
    const Model *m = p->model;
    uint64_t cycles = (m == &atom ? 3 : 2) * MILLION, extra = 0, rate;
    uint16_t event = code;

    /* The driver moves an event to the other offcore register at will. */
    if (event && event == m->offcore[1]) {
        code += m->offcore[0] - m->offcore[1];
        extra = p->offcore[1];
    } else if (event && event == m->offcore[0]) {
        extra = p->offcore[0];
    } else if (event && event == m->ldlat) {
        extra = p->ldlat;
    } else if (event && (event == m->frontend[0] || event == m->frontend[1] ||
                         event == m->frontend[2])) {
        extra = p->frontend;
    }
    if (chosen_rate(code, &rate)) {
        return rate;
    }
    if (p->amd) {
        switch (code) {
        case 0xc0: return MILLION;
        case 0x76: return cycles;
        case 0x100000120: return MILLION * 3 / 2;
        case 0x27: return 0; /* counted by x86_pmu_cpuid */
        }
    } else {
        switch (code & ~SEL_ANY) {
        case 0xc0: case 0x1c0: return MILLION;
        case 0x3c: return cycles;
        case 0x13c: return MILLION * 3 / 2;
        }
        if (code == 0x1a4 && m->width) {
            return cycles * m->width;
        }
        if (!(code & 0xff)) {
            return 0; /* Linux's pseudo-encodings mean nothing to a general counter */
        }
    }
    return hashed_rate(code, extra, m == &atom ? UNIT_ATOM : UNIT_CORE);
}

/* Rounding the ends, not the difference, keeps errors from adding up. */
static int64_t events_between(int64_t from, int64_t to, uint64_t rate)
{
    return (__int128)to * rate / MILLION - (__int128)from * rate / MILLION;
}

/* Core counters */

static bool has_counter(X86Pmu *p, unsigned i)
{
    return i < FIXED ? i < p->model->general : i - FIXED < p->model->fixed;
}

/* A counter's settings as an event select register, or 0 if it is stopped. */
static uint64_t running(X86Pmu *p, int i)
{
    static const uint16_t fixed_codes[] = { 0xc0, 0x3c, 0x13c, 0x1a4 };
    uint64_t select;

    if (!has_counter(p, i) || !(p->global_ctrl & BIT_ULL(i))) {
        return 0;
    }
    if (i >= FIXED) {
        int bits = p->fixed_ctrl >> 4 * (i - FIXED);
        return fixed_codes[i - FIXED] | (bits & 1 ? SEL_OS : 0) |
               (bits & 2 ? SEL_USR : 0) | (bits & 8 ? SEL_INT : 0);
    }
    select = p->select[i];
    if (!(select & SEL_EN)) {
        return 0;
    }
    if (p->amd) {
        bool merged = i % 2 == 0 && (p->select[i + 1] & SEL_EN) &&
                      (p->select[i + 1] & AMD_EVENT) == AMD_EVENT;

        if ((select & AMD_EVENT) == AMD_EVENT ||
            ((select & AMD_EVENT) == 3 && !merged) ||
            (select & (SEL_GUEST | SEL_HOST)) == SEL_GUEST) {
            return 0;
        }
    }
    return select;
}

static bool counts_in(uint64_t select, int mode)
{
    return select & (mode == USER ? SEL_USR : SEL_OS);
}

static void add(X86Pmu *p, int i, uint64_t select, int64_t events)
{
    APICCommonState *apic = APIC_COMMON(env_archcpu(p->env)->apic_state);
    bool overflow = events > 0 && p->value[i] + events > WIDTH_MASK;

    p->value[i] = (p->value[i] + events) & WIDTH_MASK;
    if (!overflow) {
        return;
    }
    p->status |= BIT_ULL(i);
    if ((select & SEL_INT) && !(apic->lvt[APIC_LVT_PERFORM] & APIC_LVT_MASKED)) {
        /* Linux always asks for an NMI. Only Intel masks the entry on delivery. */
        apic->lvt[APIC_LVT_PERFORM] |= p->amd ? 0 : APIC_LVT_MASKED;
        cpu_interrupt(env_cpu(p->env), CPU_INTERRUPT_NMI);
    }
}

static void catch_up(X86Pmu *p)
{
    for (int mode = USER; mode <= KERNEL; mode++) {
        int64_t now = qatomic_read(&p->env->pmu_tally[mode]);

        for (int i = 0; i < COUNTERS && now != p->seen[mode]; i++) {
            uint64_t select = running(p, i);
            int64_t events;

            if (!counts_in(select, mode)) {
                continue;
            }
            events = events_between(p->seen[mode], now, core_rate(p, select & SEL_CODE));
            add(p, i, select, events);
            if (i == SLOTS && (p->global_ctrl & BIT_ULL(METRICS_BIT))) {
                for (int field = 0; field < 8; field++) {
                    p->metrics[field] += events * (extract64(fractions, field * 8, 8) / 255.0);
                }
            }
        }
        p->seen[mode] = now;
    }
}

/* Each mode may use half of the way to the next overflow before we look again. */
static void set_alarm(X86Pmu *p)
{
    int64_t left[2] = { 1LL << 40, 1LL << 40 };

    for (int i = 0; i < COUNTERS; i++) {
        uint64_t select = running(p, i);
        uint64_t rate = select & SEL_INT ? core_rate(p, select & SEL_CODE) : 0;

        for (int mode = USER; mode <= KERNEL && rate; mode++) {
            if (counts_in(select, mode)) {
                __int128 half = (__int128)(WIDTH_MASK - p->value[i]) * MILLION / rate / 2;
                left[mode] = MIN(left[mode], half + 1);
            }
        }
    }
    for (int mode = USER; mode <= KERNEL; mode++) {
        qatomic_set(&p->env->pmu_alarm[mode], p->seen[mode] + left[mode]);
    }
}

void helper_pmu_alarm(CPUX86State *env)
{
    BQL_LOCK_GUARD();
    X86Pmu *p = get_pmu(env);

    if (!p) {
        env->pmu_alarm[USER] = env->pmu_alarm[KERNEL] = INT64_MAX;
        return;
    }
    env_cpu(env)->neg.can_do_io = true; /* this runs between instructions */
    catch_up(p);
    set_alarm(p);
}

/* The four top-level fields are rounded as running sums, so they total 255. */
static uint64_t read_metrics(X86Pmu *p)
{
    uint64_t result = 0;
    double sum = 0;
    int given = 0;

    for (int field = 0; field < (p->model->width > 5 ? 8 : 4) && p->value[SLOTS]; field++) {
        double share = p->metrics[field] * 255 / p->value[SLOTS];
        int byte = field < 4 ? (int)((sum += share) + 0.5) - given : (int)(share + 0.5);

        given += byte;
        result |= (uint64_t)MIN(MAX(byte, 0), 255) << field * 8;
    }
    return result;
}

/* AMD's uncore counters, which follow the clock */

static Uncore *get_uncore(int unit, int index)
{
    gpointer key = GINT_TO_POINTER(unit << 8 | index);
    Uncore *u;

    if (!uncores) {
        uncores = g_hash_table_new(NULL, NULL);
    }
    u = g_hash_table_lookup(uncores, key);
    if (!u) {
        u = g_new0(Uncore, 1);
        u->unit = unit;
        g_hash_table_insert(uncores, key, u);
    }
    return u;
}

static void catch_up_uncore(gpointer key, gpointer counter, gpointer unused)
{
    Uncore *u = counter;
    uint64_t enable = u->unit >= UNIT_UMC ? UMC_EN : SEL_EN;
    uint64_t code = u->select & ~enable, rate;
    int64_t now = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);

    if (u->select & enable) {
        rate = hashed_rate(code, 0, u->unit);
        u->value = (u->value + events_between(u->seen, now, rate)) & WIDTH_MASK;
    }
    u->seen = now;
}

static uint64_t *uncore_register(X86Pmu *p, uint32_t msr)
{
    int socket = p->ids.pkg_id, index = (msr & 0x1f) / 2;
    bool v2 = p->model->version == 2;
    Uncore *u;

    if (msr - 0xc0010230 < 2 * L3_COUNTERS) {
        u = get_uncore(UNIT_L3 + socket * p->env->topo_info.dies_per_pkg + p->ids.die_id,
                       index - 8);
    } else if (msr - 0xc0010240 < (v2 ? 32 : 8)) {
        u = get_uncore(UNIT_DF + socket, index);
    } else if (v2 && msr - 0xc0010800 < 2 * UMCS * UMC_COUNTERS) {
        u = get_uncore(UNIT_UMC + socket * UMCS + index / UMC_COUNTERS, index % UMC_COUNTERS);
    } else {
        return NULL;
    }
    catch_up_uncore(NULL, u, NULL);
    return msr & 1 ? &u->value : &u->select;
}

#include "pmu-registers.c.inc"
#include "pmu-cpuid.c.inc"
