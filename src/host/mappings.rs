//! The code that a process has mapped.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::PathBuf;

use super::Procfs;
use crate::sys::Pid;

/// A mapping is a range of a process's addresses that holds code from a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mapping {
    pub addresses: Range<u64>,
    /// Where in the file it starts.
    offset: u64,
    /// The device and the inode, which tell the files of one process apart.
    pub inode: (String, u64),
    pub path: PathBuf,
}

impl Mapping {
    /// Where in the file the code at one of its addresses is.
    pub fn offset_of(&self, address: u64) -> u64 {
        address - self.addresses.start + self.offset
    }

    fn parse(line: &str) -> Option<Self> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let is_code = fields.next()?.contains('x');
        let offset = hex(fields.next()?)?;
        let device = fields.next()?;
        let inode = fields.next()?.parse().ok()?;
        let path = fields.next()?.trim_start();
        if !is_code || !path.starts_with('/') {
            return None;
        }
        Some(Self {
            addresses: hex(start)?..hex(end)?,
            offset,
            inode: (device.to_owned(), inode),
            path: path.trim_end_matches(" (deleted)").into(),
        })
    }
}

impl Procfs {
    /// There are none for a task that has ended.
    pub fn code_mappings(&self, tid: Pid) -> io::Result<Vec<Mapping>> {
        let bytes = fs::read(self.path(&format!("{tid}/maps")))?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.lines().filter_map(Mapping::parse).collect())
    }

    /// Opens the file of a task's mapping, even if it has been deleted or is in another mount namespace.
    pub fn open_mapped(&self, tid: Pid, mapping: &Mapping) -> io::Result<File> {
        let Range { start, end } = mapping.addresses;
        let link = self.path(&format!("{tid}/map_files/{start:x}-{end:x}"));
        // Following that link takes a capability that the path does not.
        let by_path = self.path(&format!("{tid}/root{}", mapping.path.display()));
        File::open(link).or_else(|_| File::open(by_path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_from_a_file_is_a_mapping() {
        let line = "7f00a000-7f00c000 r-xp 00026000 fe:01 1837      /opt/my lib.so (deleted)";
        let mapping = Mapping::parse(line).unwrap();
        assert_eq!(mapping.path, PathBuf::from("/opt/my lib.so"));
        assert_eq!(mapping.offset_of(0x7f00_a010), 0x26010);
        for other in [
            "7f00a000-7f00c000 r--p 00000000 fe:01 1837      /opt/lib.so",
            "7ffd1000-7ffd3000 r-xp 00000000 00:00 0         [vdso]",
            "7f00a000-7f00c000 rwxp 00000000 00:00 0 ",
        ] {
            assert_eq!(Mapping::parse(other), None, "{other}");
        }
    }
}
