//! Takes the place of three functions of the C library, so that std and tokio work as they are.
//!
//! On a thread that is not inside a run, each does what it always does.
//!
//! - `clock_gettime` gives the simulated machine's time.
//! - `epoll_wait` returns at once. Its timeout is the only place where tokio says when its next
//!   timer is due.
//! - `getrandom` draws from the seed, which fixes the order of hash maps.

use std::{
    cell::{Cell, RefCell},
    task::Waker,
    time::Duration,
};

use rand_chacha::ChaCha8Rng;

/// madsim takes the same functions over.
pub(super) const AVAILABLE: bool = cfg!(all(target_os = "linux", not(madsim)));

/// A machine's clocks. They stand still while its code runs.
#[derive(Clone, Copy)]
pub(super) struct Clocks {
    pub monotonic: Duration,
    pub wall: Duration,
}

/// Why a runtime handed control back.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    /// It has more to do at this instant.
    Busy,
    /// It has nothing to do for this long, or until something reaches it.
    Idle(Option<Duration>),
}

thread_local! {
    pub(super) static CLOCKS: Cell<Option<Clocks>> = const { Cell::new(None) };
    pub(super) static RANDOM: Cell<Option<ChaCha8Rng>> = const { Cell::new(None) };
    /// How many more tasks the runtime may poll before it must stop.
    pub(super) static POLLS_LEFT: Cell<u32> = const { Cell::new(0) };
    /// Set, and `ON_STOP` woken, when the runtime is to hand control back.
    pub(super) static STOP: Cell<Option<Stop>> = const { Cell::new(None) };
    pub(super) static ON_STOP: RefCell<Option<Waker>> = const { RefCell::new(None) };
}

#[cfg(all(target_os = "linux", not(madsim)))]
#[allow(
    unsafe_code,
    reason = "these are system calls, and are found by their C names"
)]
mod linux {
    use libc::{c_int, c_uint, c_void};
    use rand::Rng;

    use super::*;

    #[unsafe(no_mangle)]
    unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
        let Some(Clocks { monotonic, wall }) = CLOCKS.get() else {
            // SAFETY: the caller's arguments, for the same call.
            return unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) } as c_int;
        };
        let now = match clock {
            libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE => wall,
            _ => monotonic,
        };
        // SAFETY: the caller gives a place for one `timespec`.
        unsafe {
            (*time).tv_sec = now.as_secs() as _;
            (*time).tv_nsec = now.subsec_nanos() as _;
        }
        0
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn epoll_wait(
        epoll: c_int,
        events: *mut libc::epoll_event,
        room: c_int,
        millis: c_int,
    ) -> c_int {
        if CLOCKS.get().is_none() {
            // SAFETY: the caller's arguments. Without a mask, this is the same call.
            return unsafe { libc::epoll_pwait(epoll, events, room, millis, std::ptr::null()) };
        }
        let polls_left = POLLS_LEFT.replace(POLLS_LEFT.get().saturating_sub(1));
        STOP.set(Some(match millis {
            0 if polls_left > 0 => return 0,
            0 => Stop::Busy,
            _ => Stop::Idle(millis.try_into().ok().map(Duration::from_millis)),
        }));
        ON_STOP.take().into_iter().for_each(Waker::wake);
        0
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn getrandom(bytes: *mut c_void, length: usize, flags: c_uint) -> isize {
        let Some(mut seeded) = RANDOM.take() else {
            // SAFETY: the caller's arguments, for the same call.
            return unsafe { libc::syscall(libc::SYS_getrandom, bytes, length, flags) } as isize;
        };
        for offset in 0..length {
            // SAFETY: the caller gives a place for `length` bytes.
            unsafe {
                bytes
                    .cast::<u8>()
                    .add(offset)
                    .write(seeded.next_u32() as u8)
            };
        }
        RANDOM.set(Some(seeded));
        length as isize
    }
}
