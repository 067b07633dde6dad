/*
 * The part of pmu.c that describes the PMU through CPUID, and takes x86-probe's orders there.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

static void control(CPUX86State *env, int order, uint64_t rbx, uint64_t rcx)
{
    CPUState *cs;
    int i;

    CPU_FOREACH(cs) {
        catch_up(get_pmu(cpu_env(cs)));
    }
    if (uncores) {
        g_hash_table_foreach(uncores, catch_up_uncore, NULL);
    }
    switch (order) {
    case 0:
        phase = chosen_count = 0;
        fractions = DEFAULT_FRACTIONS;
        break;
    case 1:
        phase = rbx;
        break;
    case 2:
        for (i = 0; i < chosen_count && chosen[i].code != rbx; i++) {
        }
        if (i < ARRAY_SIZE(chosen)) {
            chosen[i].code = rbx;
            chosen[i].rate = MIN(rcx, 1000 * MILLION);
            chosen_count = MAX(chosen_count, i + 1);
        }
        break;
    case 3:
        fractions = rbx;
        break;
    }
    CPU_FOREACH(cs) {
        set_alarm(get_pmu(cpu_env(cs)));
    }
}

/* Amends QEMU's answer, r, which is EAX to EDX. The guest's registers still hold the question. */
void x86_pmu_cpuid(CPUX86State *env, uint32_t r[4])
{
    BQL_LOCK_GUARD();
    X86Pmu *p = get_pmu(env);
    uint32_t leaf = env->regs[R_EAX], subleaf = env->regs[R_ECX];
    int mode = (env->hflags & HF_CPL_MASK) ? USER : KERNEL;
    const Model *m;

    if (!p) {
        return;
    }
    m = p->model;
    if (leaf - CONTROL_LEAF < 4) {
        control(env, leaf - CONTROL_LEAF, env->regs[R_EBX], env->regs[R_ECX]);
        r[0] = CONTROL_LEAF;
        return;
    }
    for (int i = 0; p->amd && i < m->general; i++) {
        uint64_t select = running(p, i), unused;

        if ((select & SEL_CODE) == 0x27 && counts_in(select, mode) && !chosen_rate(0x27, &unused)) {
            add(p, i, select, 1);
        }
    }

    if (leaf == 6) {
        r[2] |= 1; /* APERF and MPERF */
    } else if (leaf == 0x80000007) {
        r[3] |= BIT(8) | (p->amd ? BIT(14) : 0); /* invariant TSC, RAPL */
    } else if (p->amd && leaf == 0x80000001) {
        r[2] |= BIT(22) | BIT(23) | BIT(24) | BIT(28); /* topology; core, DF and L3 counters */
    } else if (p->amd && leaf == 0x8000001e) {
        r[2] = p->ids.pkg_id; /* one node in each socket, however many dies */
    } else if (p->amd && leaf == 0x80000022 && m->version == 2) {
        r[0] = 1;
        r[1] = m->general | 16 << 10 | UMCS * UMC_COUNTERS << 16;
        r[2] = BIT(UMCS) - 1;
        r[3] = 0;
    } else if (!p->amd && leaf == 1) {
        r[2] |= BIT(15); /* PERF_CAPABILITIES */
    } else if (!p->amd && leaf == 0xa) {
        const Model *common = m->hybrid ? &atom : m;

        r[0] = m->version | common->general << 8 | 48 << 16 | (common->width ? 8 : 7) << 24;
        r[1] = m->version == 3 ? 4 : 0; /* Westmere lacks the bus cycles event */
        r[2] = m->version >= 5 ? BIT(common->fixed) - 1 : 0;
        r[3] = common->fixed | 48 << 5 | (m->version >= 5) << 15;
    } else if (!p->amd && leaf == 0x15 && m->version > 3) {
        r[0] = r[1] = 1; /* the TSC is the crystal, whose rate Skylake servers do not state */
        r[2] = m->version > 4 ? 1000 * MILLION : 0;
    } else if (!p->amd && leaf == 0x16 && m->version > 3) {
        r[0] = r[1] = 1000; /* MHz */
    } else if (m->hybrid && leaf == 7 && subleaf == 0) {
        r[3] |= BIT(15);
    } else if (m->hybrid && leaf == 0x1a) {
        r[0] = m == &atom ? 0x20000001 : 0x40000001;
    }
}
