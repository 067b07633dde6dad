//! Reads perf's recorded answers and the model machines in tests/oracle/.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use tempfile::TempDir;

/// The text of a file in tests/oracle/.
pub fn read(file: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/oracle");
    fs::read_to_string(folder.join(file)).unwrap()
}

/// The lines of a TSV file in tests/oracle/, less the header.
pub fn rows<const COLUMNS: usize>(file: &str) -> Vec<[String; COLUMNS]> {
    let mut rows = Vec::new();
    for line in read(file).lines().skip(1) {
        let fields: Vec<String> = line.split('\t').map(str::to_owned).collect();
        rows.push(fields.try_into().unwrap());
    }
    assert!(!rows.is_empty(), "{file} has no rows");
    rows
}

/// A machine that pmuctl can take for its host: a CPU id, and a sysfs tree in a temporary folder.
pub struct Machine {
    sysfs: TempDir,
    cpuid: String,
}

impl Machine {
    /// Writes out the files that `sysfs/NAME.tsv` lists.
    pub fn unpack(name: &str, cpuid: &str) -> Self {
        let sysfs = tempfile::tempdir().unwrap();
        for [path, contents] in rows(&format!("sysfs/{name}.tsv")) {
            let file = sysfs.path().join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, contents + "\n").unwrap();
        }
        let cpuid = cpuid.to_owned();
        Self { sysfs, cpuid }
    }

    /// The environment variables that put a command on this machine.
    pub fn variables(&self) -> [(&str, &OsStr); 2] {
        [
            ("SYSFS_PATH", self.sysfs.path().as_os_str()),
            ("PERF_CPUID", OsStr::new(&self.cpuid)),
        ]
    }
}
