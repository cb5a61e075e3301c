//! A thread that stands in a system call: its registers and its memory.
//!
//! It may be killed at any moment, so whatever can fail gives `None`.

use std::{
    ffi::OsString,
    io::{IoSlice, IoSliceMut},
    os::{
        fd::{FromRawFd, OwnedFd},
        unix::ffi::OsStringExt,
    },
    path::PathBuf,
};

use libc::{c_int, c_long, user_regs_struct};
use nix::{
    errno::Errno,
    sys::{ptrace, uio},
    unistd::Pid,
};

pub const PAGE: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Call {
    pub thread: Pid,
    pub registers: user_regs_struct,
}

impl Call {
    pub fn of(thread: Pid) -> Option<Self> {
        Some(Self {
            thread,
            registers: ptrace::getregs(thread).ok()?,
        })
    }

    pub fn number(&self) -> c_long {
        self.registers.orig_rax as c_long
    }

    pub fn arguments(&self) -> [u64; 6] {
        let it = &self.registers;
        [it.rdi, it.rsi, it.rdx, it.r10, it.r8, it.r9]
    }

    /// Only once it has returned. An error is its negative number.
    pub fn result(&self) -> i64 {
        self.registers.rax as i64
    }

    pub fn with_argument(mut self, position: usize, value: u64) -> Self {
        let it = &mut self.registers;
        *[
            &mut it.rdi,
            &mut it.rsi,
            &mut it.rdx,
            &mut it.r10,
            &mut it.r8,
            &mut it.r9,
        ][position] = value;
        self
    }

    pub fn with_number(mut self, number: c_long) -> Self {
        self.registers.orig_rax = number as u64;
        self
    }

    pub fn with_result(mut self, result: i64) -> Self {
        self.registers.rax = result as u64;
        self
    }

    /// Gives the thread these registers.
    pub fn store(&self) {
        let _ = ptrace::setregs(self.thread, self.registers);
    }

    /// Answers in the kernel's place.
    pub fn answer(&self, result: i64) {
        self.with_number(-1).with_result(result).store();
    }

    pub fn refuse(&self, error: Errno) {
        self.answer(-(error as i64));
    }

    /// Fewer than `length` bytes, if its memory ends before.
    pub fn read(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let remote = uio::RemoteIoVec {
            base: address as usize,
            len: length,
        };
        let count =
            uio::process_vm_readv(self.thread, &mut [IoSliceMut::new(&mut bytes)], &[remote])
                .ok()?;
        bytes.truncate(count);
        Some(bytes)
    }

    pub fn read_words<const N: usize>(&self, address: u64) -> Option<[u64; N]> {
        let bytes = self.read(address, 8 * N)?;
        let words: [[u8; 8]; N] = bytes.as_chunks().0.try_into().ok()?;
        Some(words.map(u64::from_ne_bytes))
    }

    pub fn read_path(&self, address: u64) -> Option<PathBuf> {
        let mut bytes = self.read(address, libc::PATH_MAX as usize)?;
        bytes.truncate(bytes.iter().position(|byte| *byte == 0)?);
        Some(OsString::from_vec(bytes).into())
    }

    /// Does nothing at a null pointer.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Option<usize> {
        let remote = uio::RemoteIoVec {
            base: address as usize,
            len: bytes.len(),
        };
        uio::process_vm_writev(self.thread, &[IoSlice::new(bytes)], &[remote]).ok()
    }

    pub fn write_words(&self, address: u64, words: &[u64]) -> Option<usize> {
        self.write(
            address,
            &Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes())),
        )
    }

    /// The way to one of its open files.
    pub fn descriptor(&self, number: u64) -> PathBuf {
        match number as c_int {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread),
            number => format!("/proc/{}/fd/{number}", self.thread),
        }
        .into()
    }

    /// The process that the thread is part of.
    pub fn process(&self) -> Option<Pid> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.thread)).ok()?;
        Some(Pid::from_raw(field(&status, "Tgid:")?.parse().ok()?))
    }
}

/// A value from one of the kernel's lists under `/proc`.
pub fn field<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    list.lines()
        .find_map(|line| line.strip_prefix(name))
        .map(str::trim)
}

/// A copy of one of another process's descriptors.
pub fn borrow_descriptor(process: Pid, number: c_int) -> nix::Result<OwnedFd> {
    // SAFETY: neither call takes a pointer, and each returns a new descriptor.
    unsafe {
        let handle = Errno::result(libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0))?;
        let _closing = OwnedFd::from_raw_fd(handle as c_int);
        let copy = Errno::result(libc::syscall(libc::SYS_pidfd_getfd, handle, number, 0))?;
        Ok(OwnedFd::from_raw_fd(copy as c_int))
    }
}
