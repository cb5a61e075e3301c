//! The way between the bot and the model, where a step can catch a call on either side of its effect.

use std::{io, pin::pin, rc::Rc, time::Duration};

use futures_util::future::select;
use pinfall_core::{
    ledger::{Party, Point},
    world::{Process, SERVICE},
};
use pinfall_telegram::{Caller, HttpRequest, Method, Reply, TOKEN, converse, read_body};
use rand::RngExt;
use tokio::sync::oneshot;

use super::{World, certificate::CERTIFICATE, format::CALLS, people, wire::Wire};
use crate::{
    event::{BOT, Event},
    serve::method_of,
};

pub const HTTPS_PORT: u16 = 443;

/// Serves the connections that the bot has opened since the last call.
pub fn accept(world: &World, process: &Rc<Process>, listeners: &[std::net::TcpListener]) {
    let streams = listeners
        .iter()
        .flat_map(|listener| listener.incoming().map_while(Result::ok));
    for stream in streams {
        let is_secure = stream
            .local_addr()
            .is_ok_and(|own| own.port() == HTTPS_PORT);
        let Ok(wire) = Wire::new(stream, world.own.wires.clone()) else {
            continue;
        };
        let (own_world, own_process) = (world.clone(), process.clone());
        world.spawn_in(
            process,
            Box::pin(async move {
                let answer = |request| relay(&own_world, &own_process, request);
                let serving = async {
                    if !is_secure {
                        converse(wire, answer).await;
                    } else if let Ok(wire) = CERTIFICATE.acceptor.accept(wire).await {
                        converse(wire, answer).await;
                    }
                };
                select(pin!(own_world.own.reset.notified()), pin!(serving)).await;
            }),
        );
    }
}

async fn relay(world: &World, process: &Process, request: HttpRequest) -> Reply {
    let (server, caller) = (world.own.server(), Caller::Client(process.boot.number));
    let method = match method_of(&request) {
        Some(Ok(method)) => method,
        other => {
            let name = other.and_then(Result::err).or(request
                .uri()
                .path()
                .starts_with("/file/")
                .then_some("the download of a file"));
            name.into_iter().for_each(|name| {
                world.record(Event::UnknownMethod(name.into()));
            });
            return server.answer(request, || caller).await;
        }
    };
    let (mut head, body) = request.into_parts();
    let (body, query) = (read_body(body).await?, head.uri.query().unwrap_or_default());
    // Whichever token the bot has is the right one here, and is not kept.
    head.uri = format!("/bot{TOKEN}/{method}?{query}")
        .parse()
        .map_err(io::Error::other)?;
    if method == Method::GetUpdates {
        world.own.has_polled.set(true);
        world.own.is_polling.set(true);
        world.start_clock();
    }
    let name = CALLS[&method].as_str();
    stand_at(world, process, Point::Before(name)).await?;
    // From here on it is in the network, and arrives whatever becomes of the bot.
    let ((sender, reply), far) = (oneshot::channel(), world.clone());
    let (there, back) = (latency(world, process), latency(world, process));
    world.spawn_on(SERVICE, async move {
        travel(&far, there, Party::Node(BOT), Party::Service).await;
        if server.with(|model| model.refuses_connection(method)) {
            far.record(Event::Refused(method));
            return;
        }
        let reply = server.answer_whole(head, body, move || caller).await;
        people::act(&far);
        travel(&far, back, Party::Service, Party::Node(BOT)).await;
        drop(sender.send(reply));
    });
    let reply = reply.await.map_err(io::Error::other)??;
    stand_at(world, process, Point::After(name)).await?;
    Ok(reply)
}

/// Nothing gets past a step that kills the bot here, or closes its connections.
async fn stand_at(world: &World, process: &Process, point: Point) -> io::Result<()> {
    let resets = world.own.resets.get();
    world.stand_at(process, point, None);
    process.running().await;
    match world.own.resets.get() == resets {
        true => Ok(()),
        false => Err(io::ErrorKind::ConnectionReset.into()),
    }
}

fn latency(world: &World, process: &Process) -> Duration {
    let latency = world.plan().network.latency;
    process
        .scheduling
        .borrow_mut()
        .random_range(latency.min..=latency.max)
}

async fn travel(world: &World, delay: Duration, from: Party, to: Party) {
    world.sleep(delay).await;
    world
        .faults
        .wait_until(|| !world.faults.cuts(from, to))
        .await;
}
