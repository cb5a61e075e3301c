//! One boot's loopback ports: the two ends of the partitioning proxy, and its agent's line.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;

use futures_util::future::{Either, select};
use pinfall_gateway::agent::Invocation;
use pinfall_gateway::env::real::{connect, running_node};
use pinfall_gateway::env::{Listener, Stream};
use pinfall_gateway::ids::Address;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use super::LOOK_EVERY;
use super::boot::StandIn;
use super::config::{self, Wiring};
use crate::real::link::{Dial, line};
use crate::world::actors::end_agents;

type Caller = BufReader<TcpStream>;

impl StandIn {
    pub async fn open_proxy(&self) -> io::Result<Wiring> {
        let inbound = self.env.network.listen().await?;
        let advertise = (!self.world.is_opaque()).then(|| inbound.address());
        self.spawn(async |this| this.pass_in(inbound).await);
        Ok(Wiring {
            proxy: self.open_port(Self::pass_out).await?,
            agent: self.open_port(Self::watch_agent).await?,
            advertise,
        })
    }

    async fn open_port(
        &self,
        serve: impl AsyncFn(Self, Caller) -> io::Result<()> + Copy + 'static,
    ) -> io::Result<SocketAddr> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = port.local_addr()?;
        self.spawn(async move |this| {
            loop {
                match port.accept().await {
                    Ok((caller, _)) => this.spawn(async move |this| {
                        caller.set_nodelay(true)?;
                        serve(this, BufReader::new(caller)).await
                    }),
                    Err(_) => this.world.sleep(LOOK_EVERY).await,
                }
            }
        });
        Ok(address)
    }

    async fn pass_in(&self, mut inbound: Box<dyn Listener>) -> io::Result<()> {
        let address = self.real_address().await?;
        loop {
            let (mut caller, address) = (inbound.accept().await?, address.clone());
            self.spawn(async move |_| {
                copy_bidirectional(&mut caller, &mut connect(&address).await?).await
            });
        }
    }

    async fn real_address(&self) -> io::Result<Address> {
        let data_dir = config::data_dir(&self.real().folder, self.node());
        loop {
            match running_node(&data_dir)? {
                Some(address) => return Ok(address),
                None => self.world.sleep(LOOK_EVERY).await,
            }
        }
    }

    async fn pass_out(self, mut caller: Caller) -> io::Result<()> {
        let mut far = match self.world.is_opaque() {
            true => self.env.network.connect_telegram().await?,
            false => self.put_through(&mut caller).await?,
        };
        let copied = copy_bidirectional(&mut caller, &mut far).await;
        // So that a reset reaches the process as one.
        copied
            .map(drop)
            .or_else(|_| caller.get_ref().set_zero_linger())
    }

    async fn put_through(&self, caller: &mut Caller) -> io::Result<Stream> {
        let far = match receive(caller).await? {
            Dial::Node(address) => self.env.network.connect(&address).await?,
            Dial::Telegram(op) => {
                self.world.stores(self.node()).calling.set(op);
                self.env.network.connect_telegram().await?
            }
        };
        caller.write_u8(0).await.map(|()| far)
    }

    /// Outside the boot's tasks, since an agent's process can outlive its node's.
    async fn watch_agent(self, agent: Caller) -> io::Result<()> {
        let world = self.world.clone();
        world.spawn(async move { drop(self.take_turn(agent).await) });
        Ok(())
    }

    async fn take_turn(self, mut agent: Caller) -> io::Result<()> {
        let mut invocation: Invocation = receive(&mut agent).await?;
        for file in &mut invocation.files {
            file.data = std::fs::read(&file.path)?.into();
        }
        let turn = self
            .env
            .agent
            .invoke(invocation.clone(), &pinfall_gateway::env::Unheard);
        let end = match select(turn, pin!(agent.read_u8())).await {
            Either::Left((end, _)) => Some(end),
            Either::Right(_) => None,
        };
        match end {
            Some(end) => agent.write_all(line(&end).as_bytes()).await?,
            None => end_agents(&self.world, |it| {
                it.boot == self.process.boot && *it.turn == invocation
            }),
        }
        Ok(())
    }
}

async fn receive<T: DeserializeOwned>(caller: &mut Caller) -> io::Result<T> {
    let mut line = String::new();
    caller.read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}
