/*
 * The part of pmu.c that answers RDMSR, WRMSR and RDPMC.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

/* Finds a register that holds what is written to it, under *mask. */
static uint64_t *plain_register(X86Pmu *p, uint32_t msr, uint64_t *mask)
{
    const Model *m = p->model;

    *mask = ~0ULL;
    if (p->amd) {
        if (msr - 0xc0010200 < 2 * m->general) {
            *mask = msr & 1 ? WIDTH_MASK : ~0ULL;
            return (msr & 1 ? p->value : p->select) + (msr & 0xf) / 2;
        }
        return msr == 0xc0000301 && m->version == 2 ? &p->global_ctrl : uncore_register(p, msr);
    }
    switch (msr) {
    case 0x1a6: case 0x1a7: return &p->offcore[msr - 0x1a6];
    case 0x38d: return &p->fixed_ctrl;
    case 0x38f: return &p->global_ctrl;
    case 0x3f6: return &p->ldlat;
    case 0x3f7: return &p->frontend;
    }
    if (msr - 0x186 < m->general) {
        return &p->select[msr - 0x186];
    }
    *mask = WIDTH_MASK;
    if (msr - 0xc1 < m->general || (msr - 0x4c1 < m->general && m->version > 3)) {
        return &p->value[(msr & 0xf) - 1];
    }
    return msr - 0x309 < m->fixed ? &p->value[FIXED + msr - 0x309] : NULL;
}

/* Spares the busiest unrelated registers the lock. */
static bool unrelated(uint32_t msr)
{
    return (msr >= 0x6e0 && msr < 0xc0000300) || msr == MSR_IA32_SPEC_CTRL;
}

/* Energy at a steady power, in units of 2^-14 J. It starts above 0, or Linux ignores it. */
static uint32_t energy(int watts)
{
    return 1 + muldiv64(qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL), watts << 14, 1000 * MILLION);
}

bool x86_pmu_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *value)
{
    uint64_t mask, *reg, instructions = env->pmu_tally[USER] + env->pmu_tally[KERNEL];

    if (unrelated(msr)) {
        return false;
    }
    BQL_LOCK_GUARD();
    X86Pmu *p = get_pmu(env);

    if (!p) {
        return false;
    }
    catch_up(p);
    reg = plain_register(p, msr, &mask);
    if (reg) {
        *value = *reg;
        return true;
    }
    switch (msr) {
    case 0xe7: /* MPERF */
        *value = instructions * 3 / 2;
        return true;
    case 0xe8: /* APERF */
        *value = instructions * (p->model == &atom ? 3 : 2);
        return true;
    case 0x329: /* PERF_METRICS */
        *value = read_metrics(p);
        return true;
    case 0x345: /* PERF_CAPABILITIES: full-width writes, PERF_METRICS */
        *value = (p->model->version > 3) << 13 | (p->model->width > 0) << 15;
        return true;
    case 0x38e: case 0xc0000300: /* global status */
        *value = p->status;
        return true;
    case 0x606: case 0xc0010299: /* RAPL units */
        *value = 0xa0e03;
        return true;
    case 0x611: case 0xc001029b: /* package energy */
        *value = energy(100 + 10 * p->ids.pkg_id);
        return true;
    case 0xc001029a: /* core energy */
        *value = energy(5);
        return true;
    case 0xc0010015: /* HWCR: the TSC runs at the nominal frequency */
        *value = BIT(24);
        return true;
    }
    return false;
}

bool x86_pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t value)
{
    uint64_t mask, *reg;

    if (unrelated(msr)) {
        return false;
    }
    BQL_LOCK_GUARD();
    X86Pmu *p = get_pmu(env);

    if (!p) {
        return false;
    }
    catch_up(p);
    reg = plain_register(p, msr, &mask);
    if (reg) {
        /* Intel's old counter addresses take 32 bits and extend their sign. */
        *reg = (msr < 0x100 ? (int64_t)(int32_t)value : value) & mask;
    } else if (msr == 0x390 || msr == 0xc0000302) {
        p->status &= ~value;
    } else if (msr == 0x329) {
        for (int field = 0; field < 8; field++) {
            p->metrics[field] = p->value[SLOTS] * (extract64(value, field * 8, 8) / 255.0);
        }
    } else {
        return false;
    }
    set_alarm(p);
    return true;
}

static bool read_counter(CPUX86State *env, uint32_t index, uint64_t *value)
{
    BQL_LOCK_GUARD();
    X86Pmu *p = get_pmu(env);
    uint64_t mask, *reg = NULL;

    if (!p) {
        return false;
    }
    catch_up(p);
    if (p->amd) {
        /* Six core counters, four of the data fabric's, six of the L3's, the fabric's rest. */
        uint32_t first = index < 6 ? 0xc0010201 : index < 10 ? 0xc0010241 - 2 * 6 :
                         index < 16 ? 0xc0010231 - 2 * 10 : 0xc0010241 - 2 * 12;
        reg = index < 28 ? plain_register(p, first + 2 * index, &mask) : NULL;
    } else if (index == BIT(29) && p->model->width) {
        *value = read_metrics(p);
        return true;
    } else if (index < p->model->general) {
        reg = &p->value[index];
    } else if (index - BIT(30) < p->model->fixed) {
        reg = &p->value[FIXED + index - BIT(30)];
    }
    *value = reg ? *reg : 0;
    return reg;
}

/* User code may read a counter only while the kernel allows it. */
void helper_pmu_rdpmc(CPUX86State *env)
{
    bool allowed = !(env->hflags & HF_CPL_MASK) || (env->cr[4] & CR4_PCE_MASK);
    uint64_t value;

    if (!allowed || !read_counter(env, env->regs[R_ECX], &value)) {
        raise_exception_ra(env, EXCP0D_GPF, GETPC());
    }
    env->regs[R_EAX] = extract64(value, 0, 32);
    env->regs[R_EDX] = extract64(value, 32, 32);
}
