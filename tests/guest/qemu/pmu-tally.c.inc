/*
 * Makes translated code keep the synthetic PMU's tally of instructions. Each block adds its whole
 * length when it begins, which costs far less than counting instructions one by one.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

/* Adds to the tally of the current privilege mode, and returns the addition. */
static TCGOp *gen_tally(DisasContext *s, TCGv_i64 tally, int instructions)
{
    int offset = offsetof(CPUX86State, pmu_tally[CPL(s) == 0]);
    TCGOp *op;

    tcg_gen_ld_i64(tally, tcg_env, offset);
    tcg_gen_add_i64(tally, tally, tcg_constant_i64(instructions));
    op = tcg_last_op();
    tcg_gen_st_i64(tally, tcg_env, offset);
    return op;
}

/* A block first lets the PMU look for overflows, if the tally has reached its alarm. */
static void pmu_block_start(DisasContextBase *base, CPUState *cpu)
{
    DisasContext *s = container_of(base, DisasContext, base);
    TCGv_i64 tally = tcg_temp_new_i64(), alarm = tcg_temp_new_i64();
    TCGLabel *quiet = gen_new_label();

    tcg_gen_ld_i64(tally, tcg_env, offsetof(CPUX86State, pmu_tally[CPL(s) == 0]));
    tcg_gen_ld_i64(alarm, tcg_env, offsetof(CPUX86State, pmu_alarm[CPL(s) == 0]));
    tcg_gen_brcond_i64(TCG_COND_LT, tally, alarm, quiet);
    gen_helper_pmu_alarm(tcg_env);
    gen_set_label(quiet);
    s->tally_op = gen_tally(s, tally, 0);
    i386_tr_tb_start(base, cpu);
}

/* The block's length is known only now, so it replaces the 0 that was added above. */
static void pmu_block_stop(DisasContextBase *base, CPUState *cpu)
{
    DisasContext *s = container_of(base, DisasContext, base);

    tcg_set_insn_param(s->tally_op, 2, tcgv_i64_arg(tcg_constant_i64(base->num_insns)));
    i386_tr_tb_stop(base, cpu);
}
