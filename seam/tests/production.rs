//! Outside a run, the seam reaches the real machine.

use pinfall_seam::fs::{self, File, Mode};
use pinfall_seam::{guard, net::TcpStream, window};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[test]
fn files_are_real() -> std::io::Result<()> {
    let root = tempfile::tempdir()?;
    let folder = root.path().join("a/b");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("draft"), "too long")?;
    fs::write(folder.join("draft"), "one")?;
    let file = File::open(folder.join("draft"), Mode::Keep)?;
    file.append(b" two")?;
    file.write_all_at(b"O", 0)?;
    file.set_len(6)?;
    file.sync()?;
    fs::rename(folder.join("draft"), folder.join("done"))?;
    fs::sync_dir(&folder)?;
    assert_eq!(fs::list(&folder)?, ["done"]);
    assert_eq!(std::fs::read(folder.join("done"))?, b"One tw");
    assert_eq!(fs::read(folder.join("done"))?, b"One tw");
    assert!(
        File::open(folder.join("done"), Mode::Read)?
            .append(b"x")
            .is_err()
    );
    fs::remove_file(folder.join("done"))?;
    assert!(fs::read(folder.join("done")).is_err());
    Ok(())
}

#[tokio::test]
async fn sockets_are_real_and_guards_are_on() -> std::io::Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let mut near = TcpStream::connect(&listener.local_addr()?.to_string()).await?;
    window!("connected-not-written");
    near.write_u8(u8::from(guard!("say-one"))).await?;
    assert_eq!(listener.accept().await?.0.read_u8().await?, 1);
    Ok(())
}
