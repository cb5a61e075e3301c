//! Keeps a program's sockets inside the sandbox, and off the kernel's real timers.

use std::{
    ffi::OsStr,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    time::Duration,
};

use nix::{
    errno::Errno,
    sys::socket::{getsockopt, setsockopt, sockopt},
};

use super::{
    Sandbox,
    call::{Call, borrow_descriptor},
};

fn socket(call: &Call) -> Option<OwnedFd> {
    borrow_descriptor(call.process()?, call.arguments()[0] as i32).ok()
}

/// A packet that is held back for an acknowledgement waits in real time, while virtual time flies.
pub fn send_at_once(call: &Call) -> Option<()> {
    setsockopt(&socket(call)?, sockopt::TcpNoDelay, &true).ok()
}

/// A network namespace does not hide the sockets that have a path.
pub fn keep_inside(call: &Call, sandbox: &Sandbox) -> Option<()> {
    let [_, address, length, ..] = call.arguments();
    let address = call.read(
        address,
        (length as usize).min(size_of::<libc::sockaddr_un>()),
    )?;
    let path = address
        .strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?
        .split(|byte| *byte == 0)
        .next()
        .filter(|path| !path.is_empty())?;
    let folder = call.descriptor(libc::AT_FDCWD as u64).read_link().ok()?;
    let found = sandbox
        .resolve(&folder.join(OsStr::from_bytes(path)))?
        .metadata()
        .ok()?;
    (!sandbox.made(&found)).then(|| call.refuse(Errno::ECONNREFUSED))
}

/// How long a read from this descriptor may wait, if it is a socket with a limit.
pub fn patience(call: &Call) -> Option<Duration> {
    let limit = getsockopt(&socket(call)?, sockopt::ReceiveTimeout).ok()?;
    Some(Duration::new(
        limit.tv_sec() as u64,
        limit.tv_usec() as u32 * 1000,
    ))
    .filter(|limit| !limit.is_zero())
}
