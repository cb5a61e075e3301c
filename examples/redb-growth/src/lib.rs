//! One small program, on two releases of redb. It commits rows until its file has had to grow.

/// redb 4.1.0.
pub mod old {
    use redb_old as redb;
    type DiskError = std::io::Error;
    include!("store.rs");
}

/// redb 5.0.1.
pub mod fixed {
    type DiskError = redb::BackendError;
    include!("store.rs");
}
