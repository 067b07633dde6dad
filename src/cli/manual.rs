//! `pmuctl man`: manual pages, made from the same text as `--help`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pmuctl man ~/.local/share/man/man1")]
pub struct Args {
    /// The folder to write pmuctl.1 and a page for each command into
    dir: PathBuf,
}

pub fn main(args: &Args) -> Result<Exit> {
    let failure = || format!("cannot write to {}", args.dir.display());
    std::fs::create_dir_all(&args.dir).with_context(failure)?;
    clap_mangen::generate_to(Cli::command(), &args.dir).with_context(failure)?;
    Ok(SUCCESS)
}
