use std::{error::Error, io, time::Duration};

use pinfall_core::{Broken, Context, History, Invariant, System};
use pinfall_seam::net::TcpStream;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

#[derive(Clone, Debug, PartialEq)]
pub struct Shop;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Action {
    Buy { order: u32 },
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Event {
    Bought { order: u32 },
    Statement { charges: String },
}

impl System for Shop {
    type Action = Action;
    type Event = Event;

    async fn node(_: Context<Self>) -> Result<(), Box<dyn Error>> {
        Ok(shop::serve().await?)
    }

    async fn act(Action::Buy { order }: Action, client: Context<Self>) {
        insist(&format!("buy {order}")).await;
        client.record(Event::Bought { order });
    }

    async fn after_healing(client: Context<Self>) {
        let charges = insist("statement").await;
        client.record(Event::Statement { charges });
    }

    fn invariants() -> Vec<Invariant<Self>> {
        let promise = "Each order is charged exactly once.";
        vec![Invariant::always("charged-once", promise, charged_once)]
    }
}

fn charged_once(history: &History<Shop>) -> Result<(), Broken> {
    let Some((last, Event::Statement { charges })) = history.own().last() else {
        return Ok(());
    };
    for (index, event) in history.own() {
        if let Event::Bought { order } = event {
            let mine = |charge: &&str| charge.split('-').next() == Some(&order.to_string());
            let count = charges.split(' ').filter(mine).count();
            if count != 1 {
                let seen = format!("order {order} was charged {count} times");
                return Err(Broken::new(seen, [index, last]));
            }
        }
    }
    Ok(())
}

/// Asks until a whole answer comes, as a real client would.
async fn insist(request: &str) -> String {
    loop {
        match timeout(Duration::from_secs(2), ask(request)).await {
            Ok(Ok(reply)) if reply.ends_with('\n') => return reply.trim().into(),
            _ => sleep(Duration::from_millis(500)).await,
        }
    }
}

async fn ask(request: &str) -> io::Result<String> {
    let (mut stream, mut reply) = (TcpStream::connect("shop:7000").await?, String::new());
    stream.write_all(format!("{request}\n").as_bytes()).await?;
    stream.read_to_string(&mut reply).await.map(|_| reply)
}
