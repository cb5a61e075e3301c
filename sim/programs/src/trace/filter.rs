//! Which system calls stop a program.

use std::{collections::BTreeMap, sync::LazyLock};

use libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch,
};

/// Newer than the C library's list.
pub const SYS_FCHMODAT2: c_long = 452;
pub const SYS_FUTEX_WAIT: c_long = 455;

const TIME: &[c_long] = &[
    SYS_clock_gettime,
    SYS_gettimeofday,
    SYS_time,
    SYS_nanosleep,
    SYS_clock_nanosleep,
    SYS_poll,
    SYS_ppoll,
    SYS_select,
    SYS_pselect6,
    SYS_epoll_wait,
    SYS_epoll_pwait,
    SYS_epoll_pwait2,
    SYS_rt_sigtimedwait,
    SYS_semtimedop,
    SYS_rt_sigreturn,
    SYS_alarm,
    SYS_setitimer,
    SYS_timer_create,
    SYS_timer_settime,
    SYS_timer_delete,
    SYS_timerfd_settime,
];

const FILES: &[c_long] = &[
    SYS_open,
    SYS_openat,
    SYS_openat2,
    SYS_creat,
    SYS_write,
    SYS_writev,
    SYS_pwrite64,
    SYS_pwritev,
    SYS_pwritev2,
    SYS_sendfile,
    SYS_copy_file_range,
    SYS_splice,
    SYS_fallocate,
    SYS_truncate,
    SYS_ftruncate,
    SYS_fsync,
    SYS_fdatasync,
    SYS_sync,
    SYS_syncfs,
    SYS_msync,
    SYS_rename,
    SYS_renameat,
    SYS_renameat2,
    SYS_unlink,
    SYS_unlinkat,
    SYS_rmdir,
    SYS_mkdir,
    SYS_mkdirat,
    SYS_link,
    SYS_linkat,
    SYS_symlink,
    SYS_symlinkat,
    SYS_chmod,
    SYS_fchmod,
    SYS_fchmodat,
    SYS_FCHMODAT2,
];

const OTHERS: &[c_long] = &[
    SYS_getrandom,
    SYS_read,
    SYS_recvfrom,
    SYS_recvmsg,
    SYS_connect,
    SYS_listen,
    SYS_kill,
    SYS_io_uring_setup,
    SYS_io_setup,
    SYS_futex_waitv,
    SYS_FUTEX_WAIT,
];

/// It also kills a 32-bit program, whose calls have other numbers.
pub static FILTER: LazyLock<BpfProgram> = LazyLock::new(|| build().expect("the rules are fixed"));

fn build() -> Result<BpfProgram, seccompiler::BackendError> {
    let has = |position, mask: c_int, value: c_int| {
        SeccompCondition::new(
            position,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::MaskedEq(mask as u64),
            value as u64,
        )
    };
    let mut rules = BTreeMap::from_iter(
        [TIME, FILES, OTHERS]
            .concat()
            .into_iter()
            .map(|number| (number, Vec::new())),
    );
    for command in [
        FUTEX_WAIT,
        FUTEX_WAIT_BITSET,
        FUTEX_LOCK_PI,
        FUTEX_LOCK_PI2,
        FUTEX_WAIT_REQUEUE_PI,
    ] {
        let has_timeout = SeccompCondition::new(3, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?;
        rules
            .entry(SYS_futex)
            .or_default()
            .push(SeccompRule::new(vec![has(1, 0x7f, command)?, has_timeout])?);
    }
    let is_shared_for_writing = vec![
        has(2, PROT_WRITE, PROT_WRITE)?,
        has(3, MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED)?,
    ];
    rules.insert(SYS_mmap, vec![SeccompRule::new(is_shared_for_writing)?]);
    let sets_timeout = vec![has(1, 0xffff, SOL_SOCKET)?, has(2, 0xffff, SO_RCVTIMEO)?];
    rules.insert(SYS_setsockopt, vec![SeccompRule::new(sets_timeout)?]);
    SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Trace(0),
        TargetArch::x86_64,
    )?
    .try_into()
}
