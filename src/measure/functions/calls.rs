//! Pairs one thread's entries with its returns, and adds up the calls.
//!
//! Counting depth would not do: `longjmp` skips returns, and so does the kernel past 64 nested
//! probes. A return belongs to the entry that had the same stack pointer and return address.

use std::sync::Arc;

use index_vec::{IndexVec, index_vec};

use super::FunctionId;
use super::recipe::{Moment, Recipe, Share};
use crate::sys::sampling::Registers;
use crate::time::Nanos;

/// A return probe makes its function return to the start of a page of the kernel's.
const TRAMPOLINE_ALIGNMENT: u64 = 4096;

/// A sum is what some calls of one function came to. None of them is inside another.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sum {
    pub calls: u64,
    /// The calls that were entered and not seen to return. They are in none of the other figures.
    pub unreturned: u64,
    pub time: Nanos,
    pub(super) caller: Caller,
    /// There is one for each of the recipe's feeds, or none if there was no call.
    pub(super) columns: Vec<ColumnSum>,
}

/// A caller is the probed function directly inside which some calls were made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Caller {
    #[default]
    NoCalls,
    Always(FunctionId),
    NoneOrSeveral,
}

/// A column's sum is what it counted in the calls of which it missed nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct ColumnSum {
    pub count: u64,
    pub counted_calls: u64,
    /// How long the other calls took.
    pub unknown_time: Nanos,
}

impl Sum {
    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.unreturned += other.unreturned;
        self.time += other.time;
        self.add_caller(other.caller);
        if self.columns.is_empty() {
            self.columns
                .resize(other.columns.len(), ColumnSum::default());
        }
        for (own, other) in self.columns.iter_mut().zip(&other.columns) {
            own.count = own.count.saturating_add(other.count);
            own.counted_calls += other.counted_calls;
            own.unknown_time += other.unknown_time;
        }
    }

    fn add_caller(&mut self, caller: Caller) {
        if self.caller == Caller::NoCalls {
            self.caller = caller;
        } else if caller != Caller::NoCalls && caller != self.caller {
            self.caller = Caller::NoneOrSeveral;
        }
    }

    fn add_call(&mut self, recipe: &Recipe, call: &OpenCall, exit: &Moment) {
        // A coarse clock may not have moved, and no time would pass for no call.
        let time = (exit.time - call.entry.time).max(Nanos(1));
        self.calls += 1;
        self.time += time;
        self.add_caller(call.caller);
        self.columns
            .resize(recipe.feeds.len(), ColumnSum::default());
        for (column, feed) in self.columns.iter_mut().zip(&recipe.feeds) {
            match recipe.share(feed, &call.entry, exit) {
                Share::Counted(count) => {
                    column.count = column.count.saturating_add(count);
                    column.counted_calls += 1;
                }
                Share::Away => {}
                Share::Unknown => column.unknown_time += time,
            }
        }
    }
}

/// An open call has been entered, and has not returned.
struct OpenCall {
    function: FunctionId,
    /// The registers at its entry, with the address that it will really return to.
    registers: Registers,
    entry: Moment,
    caller: Caller,
    /// Where on the stack the call of the same function is that this one is inside.
    outer: Option<usize>,
    /// The calls of the same function inside this one, which count only if this one never returns.
    inner: Sum,
}

/// This is the stack of one thread's open calls, with the sums of those that have ended.
pub(super) struct Calls {
    recipe: Arc<Recipe>,
    stack: Vec<OpenCall>,
    /// Where on the stack each function's latest call is.
    innermost: IndexVec<FunctionId, Option<usize>>,
    sums: IndexVec<FunctionId, Sum>,
}

impl Calls {
    pub fn new(recipe: Arc<Recipe>, functions: usize) -> Self {
        Self {
            recipe,
            stack: Vec::new(),
            innermost: index_vec![None; functions],
            sums: index_vec![Sum::default(); functions],
        }
    }

    pub fn enter(&mut self, function: FunctionId, mut registers: Registers, now: &Moment) {
        self.abandon_below(registers.stack);
        let mut caller = self.caller();
        if let Some(top) = self.stack.last()
            && top.registers.stack == registers.stack
        {
            let own = self.innermost[function].map(|at| &self.stack[at]);
            let is_open_here = own.is_some_and(|own| own.registers.stack == registers.stack);
            let returns_elsewhere = registers.return_address != top.registers.return_address;
            let is_tail_call = returns_elsewhere
                && registers
                    .return_address
                    .is_multiple_of(TRAMPOLINE_ALIGNMENT);
            let is_other_name = !returns_elsewhere
                && !is_open_here
                && registers.instruction == top.registers.instruction;
            if is_tail_call && is_open_here {
                return;
            }
            if registers.instruction == top.registers.instruction {
                caller = top.caller;
            }
            if is_tail_call || is_other_name {
                registers.return_address = top.registers.return_address;
            } else {
                // A new call has taken the place of one that was jumped out of.
                self.abandon_below(registers.stack.saturating_add(1));
                caller = self.caller();
            }
        }
        let outer = self.innermost[function].replace(self.stack.len());
        self.stack.push(OpenCall {
            function,
            registers,
            entry: now.clone(),
            caller,
            outer,
            inner: Sum::default(),
        });
    }

    /// Ends the call that has returned, with all that it reached by tail calls. Nothing ends if the
    /// entry was not seen, as in a child that was forked during the call.
    pub fn leave(&mut self, registers: Registers, now: &Moment) {
        let stack = registers.stack_at_entry();
        self.abandon_below(stack);
        let has_returned = |call: &mut OpenCall| {
            call.registers.stack == stack && call.registers.return_address == registers.instruction
        };
        while let Some(call) = self.stack.pop_if(has_returned) {
            self.innermost[call.function] = call.outer;
            let sum = match call.outer {
                Some(outer) => &mut self.stack[outer].inner,
                None => &mut self.sums[call.function],
            };
            sum.add_call(&self.recipe, &call, now);
        }
    }

    /// Gives up on every open call.
    pub fn abandon_all(&mut self) {
        self.abandon_below(u64::MAX);
    }

    /// Takes the sums so far, and starts them again.
    pub fn take_sums(&mut self) -> IndexVec<FunctionId, Sum> {
        self.sums.iter_mut().map(std::mem::take).collect()
    }

    fn caller(&self) -> Caller {
        match self.stack.last() {
            Some(call) => Caller::Always(call.function),
            None => Caller::NoneOrSeveral,
        }
    }

    /// Stacks grow downwards, so no call below the stack pointer can return any more.
    fn abandon_below(&mut self, stack: u64) {
        while let Some(mut call) = self.stack.pop_if(|call| call.registers.stack < stack) {
            self.innermost[call.function] = call.outer;
            call.inner.unreturned += 1;
            match call.outer {
                Some(outer) => self.stack[outer].inner.add(&call.inner),
                None => self.sums[call.function].add(&call.inner),
            }
        }
    }
}
