//! Notices CPUs that come online while the whole machine is counted, and so have no counters.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::host::{CpuList, Host};

/// This follows the list of online CPUs.
pub(super) struct OnlineCpus {
    list: File,
    counted: CpuList,
}

impl OnlineCpus {
    pub fn follow(host: &Host) -> Option<Self> {
        Some(Self {
            list: host.open_online_list()?,
            counted: host.online().clone(),
        })
    }

    /// The first CPU that is online now and is not counted. This allocates nothing.
    pub fn newcomer(&self) -> Option<u32> {
        let mut text = [0; 4096];
        let length = self.list.read_at(&mut text, 0).ok()?;
        for range in str::from_utf8(&text[..length]).ok()?.trim().split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            for cpu in first.parse().ok()?..=last.parse().ok()? {
                if !self.counted.contains(cpu) {
                    return Some(cpu);
                }
            }
        }
        None
    }
}
