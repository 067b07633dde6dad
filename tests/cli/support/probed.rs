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

pub fn compile(compiler: &[&str], output: &Path) -> Command {
    let mut command = Command::new(compiler[0]);
    command.args(&compiler[1..]);
    command.args(["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-o"]);
    command.arg(output);
    command
}
