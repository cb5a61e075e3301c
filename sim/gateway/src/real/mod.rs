//! The other processes of a real run. Each is this same program, under a hidden subcommand.
//!
//! `world::real` starts them, and is the far end of what they say.

pub(crate) mod changes;
mod fit;
pub(crate) mod link;
mod node;
mod stores;
pub(crate) mod warden;

use std::error::Error;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

pub(crate) use self::fit::Fit;
use pinfall_gateway::env::Guard;

/// The name of the hidden subcommand.
pub(crate) const SUBCOMMAND: &str = "real-process";

/// The part that a process plays.
#[derive(clap::Subcommand, Clone)]
pub enum Role {
    /// Owns a run's folder and processes, and ends them when its standard input closes
    Warden,
    /// Hosts the gateway, and tells the harness where it stands
    Node {
        config: PathBuf,
        boot: u32,
        without: Option<Guard>,
    },
    /// An agent command that lets the harness's scripted agent answer
    Agent { harness: SocketAddr },
}

impl Role {
    pub fn play(self) -> ExitCode {
        let outcome: Result<(), Box<dyn Error>> = match self {
            Self::Warden => warden::keep().map_err(Into::into),
            Self::Node {
                config,
                boot,
                without,
            } => node::host(&config, boot, without),
            Self::Agent { harness } => relay_turn(harness).map_err(Into::into),
        };
        match outcome {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("error: {error}");
                ExitCode::FAILURE
            }
        }
    }

    pub fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(SUBCOMMAND);
        match self {
            Self::Warden => command.arg("warden"),
            Self::Node {
                config,
                boot,
                without,
            } => command
                .arg("node")
                .arg(config)
                .arg(boot.to_string())
                .args(without.map(<&str>::from)),
            Self::Agent { harness } => command.args(["agent", &harness.to_string()]),
        };
        Ok(command)
    }
}

/// It ends with its connection, and so never outlives the harness.
fn relay_turn(harness: SocketAddr) -> io::Result<()> {
    let turn = io::read_to_string(io::stdin())?;
    let mut harness = TcpStream::connect(harness)?;
    harness.write_all(turn.as_bytes())?;
    io::copy(&mut harness, &mut io::stdout()).map(drop)
}
