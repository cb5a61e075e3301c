//! A shop that charges once for each order, however often it is asked. Or so it means to.

use std::io;

use pinfall_seam::{fs, net::TcpListener, net::TcpStream, window};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

pub async fn serve() -> io::Result<()> {
    fs::create_dir_all("charges")?;
    fs::create_dir_all("orders")?;
    let listener = TcpListener::bind("0.0.0.0:7000").await?;
    loop {
        tokio::spawn(answer(listener.accept().await?.0));
    }
}

async fn answer(mut stream: TcpStream) -> io::Result<()> {
    let mut request = String::new();
    BufReader::new(&mut stream).read_line(&mut request).await?;
    let reply = match request.trim().strip_prefix("buy ") {
        Some(order) => buy(order.parse().map_err(io::Error::other)?)?,
        None => fs::list("charges")?.join(" "),
    };
    stream.write_all(format!("{reply}\n").as_bytes()).await
}

fn buy(order: u32) -> io::Result<String> {
    if !fs::list("orders")?.contains(&order.to_string()) {
        save("charges", &format!("{order}-{}", pinfall_seam::random()))?;
        window!("charged-not-ordered");
        save("orders", &order.to_string())?;
    }
    Ok("done".into())
}

fn save(folder: &str, name: &str) -> io::Result<()> {
    fs::write(format!("{folder}/{name}"), "")?;
    fs::sync_dir(folder)
}
