//! Where the harness plugs in. A system has no use for any of this.

use std::{
    cell::RefCell,
    io,
    net::SocketAddr,
    path::Path,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll},
};

pub use inventory;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::fs::Mode;

pub type Pending<T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send>>;

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

pub trait Listener: Send + Sync {
    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(Box<dyn Stream>, SocketAddr)>>;
}

pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    fn read_exact_at(&self, bytes: &mut [u8], at: u64) -> io::Result<()>;
    #[track_caller]
    fn write_all_at(&self, bytes: &[u8], at: u64) -> io::Result<()>;
    #[track_caller]
    fn set_len(&self, length: u64) -> io::Result<()>;
    #[track_caller]
    fn sync(&self) -> io::Result<()>;
}

/// A simulated machine, as the process that is running on it sees it.
pub trait Machine {
    fn random(&self) -> u64;
    #[track_caller]
    fn window(&self, name: &'static str);
    fn guard(&self, name: &'static str) -> bool;
    fn listen(self: Rc<Self>, address: &str) -> Pending<Box<dyn Listener>>;
    fn connect(self: Rc<Self>, address: &str) -> Pending<Box<dyn Stream>>;
    #[track_caller]
    fn open(&self, path: &Path, mode: Mode) -> io::Result<Box<dyn File>>;
    #[track_caller]
    fn create_dir_all(&self, folder: &Path) -> io::Result<()>;
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    #[track_caller]
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    #[track_caller]
    fn remove_file(&self, path: &Path) -> io::Result<()>;
    #[track_caller]
    fn sync_dir(&self, folder: &Path) -> io::Result<()>;
}

thread_local! {
    pub static CURRENT: RefCell<Option<Rc<dyn Machine>>> = const { RefCell::new(None) };
}

pub fn current() -> Option<Rc<dyn Machine>> {
    CURRENT.with_borrow(Clone::clone)
}

/// Each `window!` and `guard!` in the program is listed before `main` starts.
pub enum Named {
    Window(&'static str),
    Guard(&'static str),
}

inventory::collect!(Named);

#[doc(hidden)]
#[macro_export]
macro_rules! __window {
    ($name:literal) => {{
        $crate::simulation::inventory::submit!($crate::simulation::Named::Window($name));
        if let Some(machine) = $crate::simulation::current() {
            machine.window($name);
        }
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __guard {
    ($name:literal) => {{
        $crate::simulation::inventory::submit!($crate::simulation::Named::Guard($name));
        $crate::simulation::current().is_none_or(|machine| machine.guard($name))
    }};
}
