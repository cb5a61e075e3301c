//! Where a real node's files are, and the configuration that it is started with.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use pinfall_gateway::config::{Channel, Config};
use pinfall_gateway::env::real::{create_private_dir, private_file};
use pinfall_gateway::ids::Address;
use pinfall_gateway::settings::FORMAT_VERSION;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, json};

use crate::ledger::Node;
use crate::real::Role;

pub(super) fn authority(folder: &Path) -> PathBuf {
    folder.join("authority.db")
}

/// Named by position, since some file systems would take `a` and `A` for one name.
pub(super) fn data_dir(folder: &Path, node: Node) -> PathBuf {
    folder.join(format!("node-{}", node.0))
}

/// Where one boot finds the harness.
pub(super) struct Wiring {
    pub proxy: SocketAddr,
    pub agent: SocketAddr,
    /// What its peers ask the proxy for, if they go through it.
    pub advertise: Option<Address>,
}

/// Writes the file that `pinfall-gateway` would be given, with its secrets, and returns its path.
pub(super) fn write(
    folder: &Path,
    node: Node,
    config: &Config,
    wiring: Wiring,
) -> io::Result<PathBuf> {
    let data_dir = data_dir(folder, node);
    create_private_dir(&data_dir)?;
    let save = |name: &str, text: &str| -> io::Result<PathBuf> {
        let path = data_dir.join(name);
        let mut file = private_file().truncate(true).open(&path)?;
        file.write_all(text.as_bytes()).map(|()| path)
    };
    let secret = |name: &str, secret: &SecretString| save(name, secret.expose_secret());

    let mut producers = Map::new();
    for (index, (name, producer)) in config.producers.iter().enumerate() {
        let key_file = secret(&format!("producer-{index}.key"), &producer.key)?;
        let table = json!({ "key-file": key_file, "may-create": producer.may_create });
        producers.insert(name.to_string(), table);
    }
    let channel = |channel: &Channel| match channel {
        Channel::Topic => json!("topic"),
        Channel::Chat(chat) => json!(chat),
    };
    let audiences = config.audiences.iter();
    let audiences = audiences.map(|(name, all)| (name.clone(), all.iter().map(channel).collect()));
    let harness = wiring.agent;
    let agent = Role::Agent { harness }.command()?;
    let agent = [agent.get_program()].into_iter().chain(agent.get_args());

    let mut document = json!({
        "version": FORMAT_VERSION,
        "node": config.node,
        "deployment-version": config.version,
        "token-file": secret("token", &config.token)?,
        "cluster-key-file": secret("cluster.key", &config.cluster_key)?,
        "data-dir": data_dir,
        "authority": authority(folder),
        "api-url": format!("http://{}", wiring.proxy),
        "chat": config.chat,
        "allowed-users": config.allowed_users,
        "allowed-chats": config.allowed_chats,
        "agent": { "command": Vec::from_iter(agent.map(|word| word.to_string_lossy())) },
        "producers": producers,
        "audiences": Map::from_iter(audiences),
        "gateway": config.tuning,
    });
    if let Some(address) = wiring.advertise {
        document["advertise"] = json!(address);
    }
    let text = toml::to_string(&document).map_err(io::Error::other)?;
    save("gateway.toml", &text)
}
