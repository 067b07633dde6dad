//! pmuctl on Linux's real PMU drivers, in the guests of `tests/guest`.

mod arm64;
#[path = "../../guest/mod.rs"]
mod driver;
mod functions;
mod regions;
mod tasks;
mod x86;
