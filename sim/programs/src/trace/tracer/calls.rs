//! What is done about each call that stops a thread.

use std::os::unix::fs::{FileTypeExt, MetadataExt};

use libc::*;
use nix::{errno::Errno, unistd::Pid};
use pinfall_core::world::disk::FileOperation;
use rand::Rng;

use super::Tracer;
use crate::trace::{call::Call, filter::SYS_FUTEX_WAIT, intent::Intent, sockets, waits::Wait};

const MOST_RANDOM_BYTES: u64 = 1 << 20;

impl Tracer {
    pub(super) fn serve(&mut self, call: &Call) -> Served {
        let [first, second, ..] = call.arguments();
        let mut wait = self.waits.resumed_by(call);
        match call.number() {
            _ if wait.is_some() => {}
            SYS_clock_gettime | SYS_gettimeofday | SYS_time => drop(self.clock.answer(call)),
            SYS_alarm | SYS_setitimer | SYS_timer_create | SYS_timer_settime | SYS_timer_delete
            | SYS_timerfd_settime => drop(self.timers.answer(call, &self.clock, &mut self.family)),
            SYS_getrandom => self.answer_randomly(call, first, second),
            SYS_read if self.reads_random && is_random(call) => {
                self.answer_randomly(call, second, call.arguments()[2])
            }
            SYS_read | SYS_recvfrom | SYS_recvmsg if self.limits_reads => {
                wait = sockets::patience(call)
                    .map(|limit| Wait::until(call, self.clock.deadline(limit, false), EAGAIN))
            }
            SYS_setsockopt => self.limits_reads = true,
            SYS_connect | SYS_listen => {
                sockets::send_at_once(call);
                if call.number() == SYS_connect {
                    sockets::keep_inside(call, &self.sandbox);
                }
            }
            // Zero is its own process group, and a negative number that of the process with that id.
            SYS_kill if first as i32 != 0 && !self.owns(first as i32) => call.refuse(Errno::ESRCH),
            // Programs do without these, as they must on older kernels and in most containers.
            SYS_io_uring_setup | SYS_io_setup | SYS_futex_waitv | SYS_FUTEX_WAIT => {
                self.wanted_io_uring |= matches!(call.number(), SYS_io_uring_setup | SYS_io_setup);
                call.refuse(Errno::ENOSYS);
            }
            _ => match Wait::of(call, &mut self.clock) {
                None => return self.serve_files(call),
                some => wait = some,
            },
        }
        wait.map_or(Served::GoesOn, |wait| {
            self.waits.begin(wait);
            Served::Waits
        })
    }

    fn owns(&self, target: i32) -> bool {
        let is_in_group = |thread| {
            nix::unistd::getpgid(Some(thread))
                .is_ok_and(|group| group.as_raw() == target.wrapping_neg())
        };
        self.family.includes(Pid::from_raw(target)) || self.family.threads().any(is_in_group)
    }

    fn serve_files(&mut self, call: &Call) -> Served {
        let Some(intent) = Intent::of(call, &self.files, &self.sandbox) else {
            match call.number() {
                SYS_open => drop(self.note_opening(call, 0)),
                SYS_openat => drop(self.note_opening(call, 1)),
                // What it stored comes before what it is about to print.
                SYS_write | SYS_writev if self.files.has_mappings() => self.catch_up(),
                _ => {}
            }
            return Served::GoesOn;
        };
        self.catch_up();
        match intent.operation() {
            Some(operation) => {
                self.held = Some((*call, Some(intent)));
                Served::Held(operation)
            }
            None => {
                self.files.carry_out(call, intent, &mut self.family);
                Served::GoesOn
            }
        }
    }

    fn note_opening(&mut self, call: &Call, position: usize) -> Option<()> {
        let path = call.read_path(call.arguments()[position])?;
        self.reads_random |= path.ends_with("urandom") || path.ends_with("random");
        let stand_in = self
            .certificates
            .as_ref()
            .filter(|_| path.ends_with("certifi/cacert.pem"))?;
        // Below the part of the stack that a function may use without saying so.
        let address = call.registers.rsp - 256;
        call.write(address, format!("{stand_in}\0").as_bytes())?;
        call.with_argument(position, address).store();
        call.with_result(self.family.complete(call)?.result())
            .store();
        Some(())
    }

    fn answer_randomly(&mut self, call: &Call, address: u64, length: u64) {
        let mut bytes = vec![0; length.min(MOST_RANDOM_BYTES) as usize];
        self.random.fill_bytes(&mut bytes);
        if let Some(length) = call.write(address, &bytes) {
            call.answer(length as i64);
        }
    }

    /// Hides the code by which a new image would read the clock without a call, and seeds the random
    /// bytes that the kernel hands to it.
    pub(super) fn prepare_image(&mut self, call: &Call) -> Option<()> {
        let [arguments] = call.read_words(call.registers.rsp)?;
        let mut at = call.registers.rsp + 8 * (arguments + 2);
        while call.read_words(at)? != [0] {
            at += 8;
        }
        for at in (at + 8..).step_by(16) {
            match call.read_words(at)? {
                [AT_NULL, _] => break,
                [AT_SYSINFO_EHDR, _] => call.write_words(at, &[AT_IGNORE])?,
                [AT_RANDOM, address] => {
                    call.write_words(address, &[self.random.next_u64(), self.random.next_u64()])?
                }
                _ => 0,
            };
        }
        Some(())
    }
}

/// What became of a thread that made a call.
pub(super) enum Served {
    GoesOn,
    Waits,
    Held(FileOperation),
}

fn is_random(call: &Call) -> bool {
    let found = call.descriptor(call.arguments()[0]).metadata();
    found.is_ok_and(|found| {
        found.file_type().is_char_device() && [makedev(1, 8), makedev(1, 9)].contains(&found.rdev())
    })
}
