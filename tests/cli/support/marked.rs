//! The programs that mark regions: tests/fixtures/regions.c and regions.rs.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use super::{Run, csv_rows, pmuctl};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
pub const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/regions.c");
pub const FLAGS: [&str; 5] = ["-O2", "-Wall", "-Wextra", "-Werror", "-pthread"];

/// A folder that holds what `pmuctl header` prints, as `pmuctl.h`.
pub fn header_folder() -> &'static str {
    static MADE: OnceLock<String> = OnceLock::new();
    MADE.get_or_init(|| {
        let folder = format!("{SCRATCH}/header");
        fs::create_dir_all(&folder).unwrap();
        in_place(&format!("{folder}/pmuctl.h"), |path| {
            fs::write(path, pmuctl(["header"]).succeed().stdout).unwrap();
        });
        folder
    })
}

/// Makes a file under another name first, since another test process may be using the last one.
pub fn in_place(path: &str, make: impl FnOnce(&str)) -> String {
    let fresh = format!("{path}.{}", std::process::id());
    make(&fresh);
    fs::rename(fresh, path).unwrap();
    path.to_owned()
}

fn compile(compiler: &str, language: &str) -> String {
    in_place(&format!("{SCRATCH}/marked-{language}"), |path| {
        Command::new(compiler)
            .args(FLAGS)
            .args(["-I", header_folder(), "-x", language, SOURCE, "-o", path])
            .succeed();
    })
}

pub fn in_c() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| compile("cc", "c"))
}

pub fn in_cpp() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| compile("c++", "c++"))
}

/// `cargo test` builds the examples only when it runs every target.
pub fn in_rust() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| {
        let target = Path::new(SCRATCH).parent().unwrap();
        Command::new(env!("CARGO"))
            .args(["build", "--example", "marked-rust", "--target-dir"])
            .arg(target)
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .succeed();
        format!("{}/debug/examples/marked-rust", target.display())
    })
}

/// Each region's value of one event, from `-x,` output.
pub fn values(csv: &str, event: &str) -> BTreeMap<String, String> {
    let mut values = BTreeMap::new();
    for row in csv_rows(csv) {
        if row
            .get(3)
            .is_some_and(|name| name == event || *name == format!("{event}:u"))
        {
            values.insert(row[0].clone(), row[1].clone());
        }
    }
    values
}

/// The same as one line, in the order of the names: `a=1 b=2`.
pub fn summary(csv: &str, event: &str) -> String {
    let values = values(csv, event).into_iter();
    let pairs: Vec<String> = values
        .map(|(region, value)| format!("{region}={value}"))
        .collect();
    pairs.join(" ")
}
