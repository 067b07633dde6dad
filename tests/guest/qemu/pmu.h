/*
 * Where QEMU's instruction helpers call the synthetic PMU.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */
#ifndef X86_SYNTHETIC_PMU_H
#define X86_SYNTHETIC_PMU_H

void x86_pmu_cpuid(CPUX86State *env, uint32_t r[4]);

/* These return false for a register that is not the PMU's, which QEMU then handles itself. */
bool x86_pmu_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *value);
bool x86_pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t value);

#endif
