//! What changes when pmuctl is linked as `perf`. The expected answers are those of perf 7.3.8.
//! `compat` has the command lines of known programs, and the x86 guest runs toplev.

mod benchkit;
mod hand_over;
mod list;
mod stat;
