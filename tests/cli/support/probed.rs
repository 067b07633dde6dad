//! The programs whose functions are probed, from tests/fixtures/functions.

use std::path::Path;
use std::process::Command;

use super::Run;

pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/functions");

/// The words that build program.c, once `folder` has its libraries.
pub fn program_flags(folder: &Path) -> Vec<String> {
    let folder = folder.display();
    vec![
        format!("{SOURCES}/program.c"),
        format!("-L{folder}"),
        format!("-Wl,-rpath,{folder}"),
        "-lshelf".to_owned(),
        "-ldl".to_owned(),
    ]
}

/// Builds `app`, `libshelf.so` and `plugin.so` in `folder`. `compiler` is a command's first words.
pub fn build(compiler: &[&str], folder: &Path) {
    let library = format!("{SOURCES}/library.c");
    let versions = format!("-Wl,--version-script={SOURCES}/library.map");
    let shared = ["-shared", "-fPIC", &library];
    compile(compiler, &folder.join("plugin.so"))
        .args(shared)
        .arg("-DPLUGIN")
        .succeed();
    compile(compiler, &folder.join("libshelf.so"))
        .args(shared)
        .args([&versions, "-Wl,-soname,libshelf.so"])
        .succeed();
    compile(compiler, &folder.join("app"))
        .args(program_flags(folder))
        .succeed();
}

/// Builds edition.c, with a `hot` that does this many units.
pub fn build_edition(compiler: &[&str], output: &Path, units: u32, flags: &[&str]) {
    compile(compiler, output)
        .args(["-g0", "-fno-toplevel-reorder", &format!("-DUNITS={units}")])
        .args(flags)
        .arg(format!("{SOURCES}/edition.c"))
        .succeed();
}

/// Builds `loader`, `one.so`, `ten.so`, `shifted.so` with 100 units, and `none.so` with no `hot`.
pub fn build_loader(compiler: &[&str], folder: &Path) {
    for (name, units, flag) in [
        ("one.so", 1, "-DLIBRARY"),
        ("ten.so", 10, "-DLIBRARY"),
        ("shifted.so", 100, "-DSHIFTED"),
        ("none.so", 0, "-Dhot=cold"),
    ] {
        let flags = ["-shared", "-fPIC", "-DLIBRARY", flag];
        build_edition(compiler, &folder.join(name), units, &flags);
    }
    compile(compiler, &folder.join("loader"))
        .args([&format!("{SOURCES}/loader.c"), "-ldl"])
        .succeed();
}

pub fn compile(compiler: &[&str], output: &Path) -> Command {
    let mut command = Command::new(compiler[0]);
    command.args(&compiler[1..]);
    command.args(["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-o"]);
    command.arg(output);
    command
}
