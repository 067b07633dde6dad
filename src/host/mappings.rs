//! The code that a process has mapped.

use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::Procfs;
use crate::sys::Pid;

/// A mapping is a range of a process's addresses that holds a part of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mapping {
    pub addresses: Range<u64>,
    /// Where in the file it starts.
    offset: u64,
    /// The device and the inode, which tell the files of one process apart.
    pub inode: (String, u64),
    pub path: PathBuf,
    is_code: bool,
}

impl Mapping {
    /// Where in the file the code at one of its addresses is.
    pub fn offset_of(&self, address: u64) -> u64 {
        address - self.addresses.start + self.offset
    }

    /// Where the byte at an offset in the file is, if it is in this mapping.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let address = self.addresses.start + offset.checked_sub(self.offset)?;
        self.addresses.contains(&address).then_some(address)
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
        if !path.starts_with('/') {
            return None;
        }
        Some(Self {
            addresses: hex(start)?..hex(end)?,
            offset,
            inode: (device.to_owned(), inode),
            path: path.trim_end_matches(" (deleted)").into(),
            is_code,
        })
    }
}

impl Procfs {
    /// There are none for a task that has ended.
    pub fn mappings(&self, tid: Pid) -> io::Result<Vec<Mapping>> {
        let bytes = fs::read(self.path(&format!("{tid}/maps")))?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.lines().filter_map(Mapping::parse).collect())
    }

    /// Those of a task's mappings that it can run.
    pub fn code_mappings(&self, tid: Pid) -> io::Result<Vec<Mapping>> {
        let mut mappings = self.mappings(tid)?;
        mappings.retain(|mapping| mapping.is_code);
        Ok(mappings)
    }

    /// Opens the file of a task's mapping, even if it has been deleted or is in another mount namespace.
    pub fn open_mapped(&self, tid: Pid, mapping: &Mapping) -> io::Result<File> {
        let [link, by_path] = self.ways_to(tid, mapping);
        File::open(link).or_else(|_| File::open(by_path))
    }

    /// The metadata of the file that [`Procfs::open_mapped`] would open.
    pub fn mapped_metadata(&self, tid: Pid, mapping: &Mapping) -> io::Result<Metadata> {
        let [link, by_path] = self.ways_to(tid, mapping);
        fs::metadata(link).or_else(|_| fs::metadata(by_path))
    }

    /// Following the link takes a capability that the path does not.
    fn ways_to(&self, tid: Pid, mapping: &Mapping) -> [PathBuf; 2] {
        let Range { start, end } = mapping.addresses;
        [
            self.path(&format!("{tid}/map_files/{start:x}-{end:x}")),
            self.path(&format!("{tid}/root{}", mapping.path.display())),
        ]
    }

    /// Writes `right` at an address in a traced task, if `wrong` is what is there.
    pub fn correct_memory(
        &self,
        tid: Pid,
        address: u64,
        wrong: &[u8],
        right: &[u8],
    ) -> io::Result<()> {
        let path = self.path(&format!("{tid}/mem"));
        let memory = File::options().read(true).write(true).open(path)?;
        let mut found = vec![0; wrong.len()];
        memory.read_exact_at(&mut found, address)?;
        if found == wrong {
            memory.write_all_at(right, address)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_part_of_a_file_is_a_mapping() {
        let line = "7f00a000-7f00c000 r-xp 00026000 fe:01 1837      /opt/my lib.so (deleted)";
        let mapping = Mapping::parse(line).unwrap();
        assert_eq!(mapping.path, PathBuf::from("/opt/my lib.so"));
        assert_eq!(mapping.offset_of(0x7f00_a010), 0x26010);
        let addresses = [0x25fff, 0x26010, 0x28000].map(|offset| mapping.address_of(offset));
        assert_eq!(addresses, [None, Some(0x7f00_a010), None]);
        let data = "7f00a000-7f00c000 r--p 00000000 fe:01 1837      /opt/lib.so";
        assert!(mapping.is_code && !Mapping::parse(data).unwrap().is_code);
        for other in [
            "7ffd1000-7ffd3000 r-xp 00000000 00:00 0         [vdso]",
            "7f00a000-7f00c000 rwxp 00000000 00:00 0 ",
        ] {
            assert_eq!(Mapping::parse(other), None, "{other}");
        }
    }
}
