//! Namespaces of one's own: a network with loopback only, and a working folder in memory.
//!
//! They last as long as this does, and leave nothing behind.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener, UdpSocket},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::{MetadataExt, symlink},
    },
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    fcntl::{OFlag, OpenHow, ResolveFlag, openat2},
    mount::{MsFlags, mount},
    sched::{CloneFlags, setns, unshare},
    sys::{
        prctl::set_pdeathsig,
        signal::{Signal, kill},
        wait::waitpid,
    },
    unistd::{ForkResult, Pid, fork, getegid, geteuid, pause},
};

use super::call::borrow_descriptor;
use crate::folder::{ROOT, Snapshot};

/// Every Linux has this folder, so a program finds its files at the same path on any machine.
const MEMORY: &str = "/dev/shm";
const HOSTS: &str = "127.0.0.1 localhost api.telegram.org\n::1 ip6-localhost\n";
const FORBIDDEN: &str = "Pinfall needs Linux 5.12, and user namespaces: `sysctl user.max_user_namespaces=10000`; on Ubuntu \
`sysctl kernel.apparmor_restrict_unprivileged_userns=0`; for a container `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`";

/// What may be done to the machine's own files.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    ReadOnly,
    Usual,
}

pub struct Sandbox {
    /// Its users, mounts, network and shared memory, in the order of entering.
    namespaces: Vec<File>,
    root: File,
    /// They do not block.
    pub listeners: Vec<TcpListener>,
}

impl Sandbox {
    pub fn new(access: Access, addresses: &[SocketAddr]) -> io::Result<Self> {
        let (reader, mut writer) = io::pipe()?;
        // SAFETY: the C library keeps its allocator usable in the child, which only waits to be killed.
        let ForkResult::Parent { child } = unsafe { fork() }? else {
            let _ = set_pdeathsig(Signal::SIGKILL);
            let listeners = build(access, addresses);
            let numbers = listeners
                .as_ref()
                .map(|all| Vec::from_iter(all.iter().map(AsRawFd::as_raw_fd)));
            let _ = writeln!(writer, "{}", serde_json::json!(numbers));
            loop {
                pause();
            }
        };
        drop(writer);
        let sandbox = Self::take_from(child, BufReader::new(reader));
        kill(child, Signal::SIGKILL)?;
        while waitpid(child, None) == Err(Errno::EINTR) {}
        sandbox
    }

    fn take_from(builder: Pid, mut news: impl BufRead) -> io::Result<Self> {
        let mut line = String::new();
        news.read_line(&mut line)?;
        let listeners =
            serde_json::from_str::<Result<Vec<i32>, String>>(&line)?.map_err(io::Error::other)?;
        let open = |name| File::open(format!("/proc/{builder}/{name}"));
        let listen = |number| {
            let listener = TcpListener::from(
                borrow_descriptor(builder, number)
                    .map_err(forbidden("taking a socket"))
                    .map_err(io::Error::other)?,
            );
            listener.set_nonblocking(true).map(|()| listener)
        };
        Ok(Self {
            namespaces: ["ns/user", "ns/mnt", "ns/net", "ns/ipc"]
                .into_iter()
                .map(open)
                .collect::<Result<_, _>>()?,
            root: open("root")?,
            listeners: listeners
                .into_iter()
                .map(listen)
                .collect::<Result<_, _>>()?,
        })
    }

    /// For a process that has one thread.
    pub(super) fn enter(&self) -> nix::Result<()> {
        self.namespaces
            .iter()
            .try_for_each(|namespace| setns(namespace, CloneFlags::empty()))
    }

    /// The way from outside to what is at `path` inside, if no link lies on it.
    pub fn reach(&self, path: &str) -> PathBuf {
        format!("/proc/self/fd/{}{path}", self.root.as_raw_fd()).into()
    }

    /// Finds `path` as a process inside would, links and all.
    pub(super) fn resolve(&self, path: &Path) -> Option<File> {
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT);
        loop {
            match openat2(&self.root, path, how) {
                // Any rename on the machine makes the kernel unsure of a `..`.
                Err(Errno::EAGAIN) => {}
                found => return found.ok().map(File::from),
            }
        }
    }

    /// Whether a file was made inside.
    pub(super) fn made(&self, file: &fs::Metadata) -> bool {
        [MEMORY, "/tmp"].iter().any(|own| {
            self.reach(own)
                .metadata()
                .is_ok_and(|own| own.dev() == file.dev())
        })
    }

    /// Replaces the working folder and the temporary one.
    pub fn fill(&self, snapshot: &Snapshot) -> io::Result<()> {
        let root = self.reach(ROOT);
        fs::remove_dir_all(&root)?;
        snapshot.write(&root)
    }

    /// Leaves a file beside those folders, and returns its path inside.
    pub fn provide(&self, name: &str, text: &str) -> io::Result<String> {
        let path = format!("{MEMORY}/{name}");
        fs::write(self.reach(&path), text).map(|()| path)
    }
}

fn forbidden<E: std::fmt::Display>(task: &str) -> impl FnOnce(E) -> String {
    move |cause| format!("the kernel forbids {task} ({cause}). {FORBIDDEN}")
}

fn build(access: Access, addresses: &[SocketAddr]) -> Result<Vec<TcpListener>, String> {
    become_owner().map_err(forbidden("a user namespace"))?;
    mount_all(access).map_err(forbidden("mounts in a user namespace"))?;
    raise_loopback().map_err(forbidden("a network namespace"))?;
    let listen = |address| {
        TcpListener::bind(address).map_err(|cause| format!("cannot listen on {address}: {cause}"))
    };
    addresses.iter().map(listen).collect()
}

fn become_owner() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    unshare(
        CloneFlags::CLONE_NEWUSER
            | CloneFlags::CLONE_NEWNS
            | CloneFlags::CLONE_NEWNET
            | CloneFlags::CLONE_NEWIPC,
    )?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

fn mount_all(access: Access) -> io::Result<()> {
    let is_sealed = access == Access::ReadOnly;
    let attributes = [u64::from(is_sealed), 0, libc::MS_PRIVATE, 0];
    // SAFETY: both pointers are to locals, and `attributes` is laid out as `struct mount_attr`.
    Errno::result(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            c"/".as_ptr(),
            libc::AT_RECURSIVE,
            &attributes,
            size_of_val(&attributes),
        )
    })?;
    if is_sealed {
        cover_tmp()?;
    }
    cover(MEMORY)?;
    fs::create_dir(ROOT)?;
    let (hosts, name) = (
        format!("{MEMORY}/hosts"),
        fs::read_to_string("/proc/sys/kernel/hostname")?,
    );
    fs::write(&hosts, format!("{HOSTS}127.0.1.1 {name}"))?;
    bind(hosts.as_ref(), "/etc/hosts".as_ref())
}

fn cover(folder: &str) -> nix::Result<()> {
    mount(
        Some("tmpfs"),
        folder,
        Some("tmpfs"),
        MsFlags::empty(),
        None::<&str>,
    )
}

fn bind(source: &Path, target: &Path) -> io::Result<()> {
    Ok(mount(
        Some(source),
        target,
        None::<&str>,
        MsFlags::MS_BIND | MsFlags::MS_REC,
        None::<&str>,
    )?)
}

/// Programs insist on writing in `/tmp`, and may themselves be there.
fn cover_tmp() -> io::Result<()> {
    let real = OwnedFd::from(File::open("/tmp")?);
    cover("/tmp")?;
    for entry in fs::read_dir(format!("/proc/self/fd/{}", real.as_raw_fd()))? {
        let (source, target) =
            entry.map(|it| (it.path(), Path::new("/tmp").join(it.file_name())))?;
        // Others add and remove entries meanwhile.
        let _gone = source
            .symlink_metadata()
            .and_then(|found| match found.file_type() {
                kind if kind.is_symlink() => symlink(source.read_link()?, &target),
                kind if kind.is_dir() => {
                    fs::create_dir(&target).and_then(|()| bind(&source, &target))
                }
                _ => File::create(&target).and_then(|_| bind(&source, &target)),
            });
    }
    Ok(())
}

fn raise_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    let mut request = [0_u8; size_of::<libc::ifreq>()];
    request[..2].copy_from_slice(b"lo");
    request[libc::IFNAMSIZ] = libc::IFF_UP as u8;
    // SAFETY: the pointer is to a local of the size that the request reads.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}
