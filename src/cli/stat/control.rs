//! Opens the channels that `--control` names.

use std::fs::File;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::process::Control;
use crate::sys::process::{self, Access};

/// Takes `fifo:CTL[,ACK]` or `fd:CTL[,ACK]`.
pub fn open(spec: &str) -> Result<Control> {
    let (kind, names) = spec.split_once(':').unwrap_or_default();
    let (orders, acks) = match names.split_once(',') {
        Some((orders, acks)) => (orders, Some(acks)),
        None => (names, None),
    };
    let orders = open_channel(kind, orders, Access::Read)?;
    let acks = match acks {
        Some(acks) => Some(open_channel(kind, acks, Access::Write)?),
        None => None,
    };
    Ok(Control::new(orders, acks))
}

fn open_channel(kind: &str, name: &str, access: Access) -> Result<File> {
    match kind {
        "fifo" => {
            let fifo = process::open_fifo(Path::new(name))
                .with_context(|| format!("--control: cannot open {name}; make it with mkfifo"))?;
            ensure!(
                fifo.metadata()?.file_type().is_fifo(),
                "--control: {name} is not a FIFO; make one with mkfifo"
            );
            Ok(fifo)
        }
        "fd" => {
            let Ok(number) = name.trim().parse() else {
                bail!("--control: `{name}` is not an open descriptor");
            };
            process::duplicate(number, access)
                .map_err(|why| anyhow!("--control: `{name}` is {why}"))
        }
        _ => bail!("--control takes fifo:CTL[,ACK] or fd:CTL[,ACK]"),
    }
}
