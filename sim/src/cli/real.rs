//! The flags and defaults of `--engine real`.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use clap::builder::{EnumValueParser, PathBufValueParser, TypedValueParser};

use super::{Error, args};
use crate::{engine::EngineKind, explore::Rig};

/// A real run mostly waits.
const JOBS: usize = 8;

/// As [`args::World`], for the commands that need no run to replay.
#[derive(clap::Args, Default)]
#[command(mut_arg("engine", |engine| {
    engine.value_parser(EnumValueParser::new().try_map(EngineKind::available))
}))]
pub(super) struct AnyWorld {
    #[command(flatten)]
    pub world: args::World,
    /// With `--engine real`: runs this `pinfall-gateway` where a scenario names no window
    #[arg(long, value_name = "PATH", value_parser = PathBufValueParser::new().try_map(program))]
    pub gateway: Option<PathBuf>,
}

impl AnyWorld {
    pub fn is_real(&self) -> bool {
        self.world.engine == EngineKind::Real
    }

    /// Has `make` build a rig, and completes it.
    pub fn rig(self, make: impl FnOnce(args::World) -> Result<Rig, Error>) -> Result<Rig, Error> {
        let real = self.is_real();
        if self.gateway.is_some() && !real {
            return Err(Error::Usage("--gateway needs --engine real".into()));
        }
        let mut rig = make(self.world)?;
        rig.options.gateway = self.gateway;
        if real && rig.jobs == 0 {
            rig.jobs = JOBS;
        }
        Ok(rig)
    }
}

/// An engine whose runs replay.
pub(super) fn simulated(engine: EngineKind) -> Result<EngineKind, &'static str> {
    match engine {
        EngineKind::Real => Err("real runs do not replay, so only `run` and `replay` make them"),
        _ => engine.available(),
    }
}

fn program(path: PathBuf) -> std::io::Result<PathBuf> {
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o111 == 0 {
        return Err(std::io::Error::other("it is not an executable file"));
    }
    std::path::absolute(path)
}
