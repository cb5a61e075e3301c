//! Reads a node's configuration file, and the secrets that it names.
//!
//! Errors give a line number rather than the line, in case someone has pasted a token into it.

use std::collections::BTreeMap;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use toml::Spanned;

use crate::config::{Channel, Config, Producer, Tuning};
use crate::env::Agent;
use crate::env::real::{AcpAgent, AgentCommand, BotApi, Echo, Endpoint, Host, Program};
use crate::ids::{Address, ChatId, NodeId, Principal, SessionName, UserId};
use crate::telegram::secret_half;

pub const FORMAT_VERSION: u32 = 1;
pub const TELEGRAM_URL: &str = "https://api.telegram.org";
const FILE_LIMIT_BYTES: u64 = 1 << 20;

pub struct Settings {
    pub config: Config,
    pub host: Host,
}

/// Read first, so that a newer file is refused for its version and not for its new keys.
#[derive(Deserialize)]
struct Header {
    version: Spanned<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Document {
    #[serde(rename = "version")]
    _version: u32,
    node: Spanned<NodeId>,
    deployment_version: Option<u32>,
    token_file: Secret,
    cluster_key_file: Secret,
    data_dir: Absolute,
    authority: Absolute,
    listen: Option<SocketAddr>,
    advertise: Option<Address>,
    api_url: Option<Spanned<String>>,
    api_ca_file: Option<Spanned<Absolute>>,
    chat: ChatId,
    allowed_users: Vec<UserId>,
    allowed_chats: Option<Vec<ChatId>>,
    agent: Option<AgentTable>,
    #[serde(default)]
    producers: BTreeMap<Principal, ProducerTable>,
    #[serde(default)]
    audiences: BTreeMap<String, Vec<ChannelName>>,
    #[serde(default)]
    gateway: Tuning,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AgentTable {
    command: Spanned<Vec<String>>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    #[serde(default)]
    protocol: Protocol,
    workspace: Option<Spanned<Absolute>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Protocol {
    #[default]
    Pinfall,
    Acp,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct ProducerTable {
    key_file: Secret,
    #[serde(default)]
    may_create: bool,
}

#[derive(Deserialize)]
#[serde(try_from = "PathBuf")]
struct Absolute(PathBuf);

impl TryFrom<PathBuf> for Absolute {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> Result<Self, Self::Error> {
        let absolute = path.is_absolute().then_some(Self(path));
        absolute.ok_or("expected an absolute path")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Absolute")]
struct Secret(SecretString);

impl TryFrom<Absolute> for Secret {
    type Error = String;

    fn try_from(Absolute(path): Absolute) -> Result<Self, String> {
        read_secret(&path).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct ChannelName(Channel);

impl TryFrom<toml::Value> for ChannelName {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value {
            toml::Value::Integer(chat) => Ok(Self(Channel::Chat(ChatId(chat)))),
            toml::Value::String(name) if name == "topic" => Ok(Self(Channel::Topic)),
            _ => Err("unknown channel: expected \"topic\", or a chat id without quotes"),
        }
    }
}

/// What is wrong with a file, and the offset of the place.
struct Problem(Option<usize>, String);

impl Problem {
    fn with<T>(value: &Spanned<T>, cause: impl ToString) -> Self {
        Self(Some(value.span().start), cause.to_string())
    }
}

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Self {
        // A key missing from the top level has the empty span at the start.
        let span = error.span().filter(|span| span.end > 0);
        // The message quotes a value of the wrong type, which may be a misplaced token.
        let is_token = |text: &str| {
            text.split_once(':')
                .is_some_and(|(bot, _)| bot.trim().parse::<u64>().is_ok())
        };
        let parts = error.message().split('"');
        let parts: Vec<_> = parts
            .map(|part| if is_token(part) { "<a token>" } else { part })
            .collect();
        Self(span.map(|span| span.start), parts.join("\""))
    }
}

impl Settings {
    pub fn load(path: &Path) -> Result<Self, String> {
        Self::parse(path, &read_private(path)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, String> {
        Self::interpret(text).map_err(|Problem(offset, cause)| match offset {
            Some(offset) => {
                let line = 1 + text.bytes().take(offset).filter(|&b| b == b'\n').count();
                // Pasted text can look right and not be. The line itself might hold a secret.
                let odd = |c: &char| !c.is_ascii() && (c.is_whitespace() || "“”‘’".contains(*c));
                let odd = text.lines().nth(line - 1).and_then(|l| l.chars().find(odd));
                let hint = odd.map_or(String::new(), |c| {
                    format!(" (U+{:04X} here is no plain space or quote)", u32::from(c))
                });
                format!("{}:{line}: {cause}{hint}", path.display())
            }
            None => format!("{}: {cause}", path.display()),
        })
    }

    fn interpret(text: &str) -> Result<Self, Problem> {
        let Header { version } = toml::from_str(text)?;
        if *version.get_ref() != FORMAT_VERSION {
            let cause = format!("this program reads version {FORMAT_VERSION}, not {version}");
            return Err(Problem::with(&version, cause));
        }
        let file: Document = toml::from_str(text)?;
        if !SessionName(file.node.get_ref().0.clone()).is_valid() {
            let cause = "a node's name is 1 to 64 letters, digits, `-` or `_`";
            return Err(Problem::with(&file.node, cause));
        }
        let telegram = file.telegram()?;
        let config = file.config(&telegram);
        config
            .validate()
            .map_err(|cause| Problem(key_named_in(&cause, text), cause))?;
        let host = Host {
            agent: file.agent(&config)?,
            data_dir: file.data_dir.0,
            authority: file.authority.0,
            endpoint: Endpoint {
                listen: file.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into()),
                advertise: file.advertise,
            },
            telegram,
        };
        Ok(Self { config, host })
    }
}

impl Document {
    fn telegram(&self) -> Result<BotApi, Problem> {
        let mut api = match &self.api_url {
            Some(url) => BotApi::parse(url.get_ref()).map_err(|cause| Problem::with(url, cause))?,
            None => BotApi::parse(TELEGRAM_URL).expect("the default is well formed"),
        };
        if let Some(file) = &self.api_ca_file {
            api.trust(&file.get_ref().0)
                .map_err(|cause| Problem::with(file, cause))?;
        }
        Ok(api)
    }

    fn config(&self, telegram: &BotApi) -> Config {
        let producers = self.producers.iter().map(|(name, table)| {
            let (key, may_create) = (table.key_file.0.clone(), table.may_create);
            (name.clone(), Producer { key, may_create })
        });
        let audiences = self
            .audiences
            .iter()
            .map(|(name, channels)| (name.clone(), channels.iter().map(|name| name.0).collect()));
        Config {
            node: self.node.get_ref().clone(),
            version: self.deployment_version.unwrap_or(1),
            token: self.token_file.0.clone(),
            api_host: telegram.authority().into(),
            cluster_key: self.cluster_key_file.0.clone(),
            chat: self.chat,
            allowed_users: self.allowed_users.clone(),
            allowed_chats: self.allowed_chats.clone().unwrap_or(vec![self.chat]),
            producers: producers.collect(),
            audiences: audiences.collect(),
            echoes: self.agent.is_none(),
            authority: self.authority.0.clone(),
            data_dir: self.data_dir.0.clone(),
            tuning: self.gateway.clone(),
        }
    }

    fn agent(&self, config: &Config) -> Result<Rc<dyn Agent>, Problem> {
        let Some(AgentTable {
            command,
            timeout,
            protocol,
            workspace,
        }) = &self.agent
        else {
            return Ok(Rc::new(Echo));
        };
        let Some((program, arguments)) = command.get_ref().split_first() else {
            return Err(Problem::with(command, "`command` names no program"));
        };
        let token = secret_half(config.token.expose_secret());
        let mut secrets = vec![token.into(), config.cluster_key.clone()];
        secrets.extend(config.producers.values().map(|one| one.key.clone()));
        let program = Program {
            name: program.clone(),
            arguments: arguments.to_vec(),
            timeout: timeout.unwrap_or(Duration::from_hours(1)),
            secrets,
            data_dir: self.data_dir.0.clone(),
        };
        Ok(match (protocol, workspace) {
            (Protocol::Pinfall, None) => Rc::new(AgentCommand(program)),
            (Protocol::Pinfall, Some(it)) => {
                return Err(Problem::with(it, "`workspace` needs `protocol = \"acp\"`"));
            }
            (Protocol::Acp, Some(it)) => Rc::new(AcpAgent::new(program, it.get_ref().0.clone())),
            (Protocol::Acp, None) => Rc::new(AcpAgent::new(
                program,
                self.authority.0.with_file_name("work"),
            )),
        })
    }
}

/// Finds the key that a message from [`Config::validate`] quotes first.
fn key_named_in(message: &str, text: &str) -> Option<usize> {
    let name = message.split('`').nth(1)?;
    let top = toml::de::DeTable::parse(text).ok()?.into_inner();
    let tables = top.values().filter_map(|value| value.get_ref().as_table());
    let mut keys = top.keys().chain(tables.flat_map(|table| table.keys()));
    Some(keys.find(|key| key.get_ref() == name)?.span().start)
}

pub fn read_secret(path: &Path) -> Result<SecretString, String> {
    match read_private(path)?.trim() {
        "" => Err(format!("{} is empty", path.display())),
        secret => Ok(secret.into()),
    }
}

/// Reads a regular file that only its owner may use.
pub fn read_private(path: &Path) -> Result<String, String> {
    let name = path.display();
    let unreadable = |error| format!("cannot read {name}: {error}");
    let metadata = fs::metadata(path).map_err(unreadable)?;
    let mode = metadata.permissions().mode() & 0o777;
    if !metadata.is_file() {
        return Err(format!("{name} is not a regular file"));
    }
    if mode & 0o077 != 0 {
        return Err(format!(
            "{name} is open to other users (mode {mode:o}): `chmod 600` it"
        ));
    }
    if metadata.len() > FILE_LIMIT_BYTES {
        return Err(format!("{name} is larger than {FILE_LIMIT_BYTES} bytes"));
    }
    let text = fs::read_to_string(path).map_err(unreadable)?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
