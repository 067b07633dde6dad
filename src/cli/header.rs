//! `pmuctl header`.

use std::io::Write;

use anyhow::Result;

use super::{Environment, Exit, SUCCESS};
use crate::sys::markers::HEADER;

const EXAMPLES: &str = r#"Examples:
  pmuctl header >pmuctl.h                Then write PMUCTL_BEGIN("solve"); ... PMUCTL_END("solve");
  pmuctl stat --regions -M ipc -- ./app  Count each region"#;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub fn main(environment: &Environment) -> Result<Exit> {
    environment.stdout.clone().write_all(HEADER.as_bytes())?;
    Ok(SUCCESS)
}
