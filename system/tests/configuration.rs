//! The configuration file and its secrets, as `pinfall-gateway check` reads them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

const TOKEN: &str = "123456:never-to-be-shown";

const GOOD: &str = r#"version = 1
node = "a"
token-file = "/etc/pinfall/token"
cluster-key-file = "/etc/pinfall/cluster.key"
authority = "/etc/pinfall/authority.db"
data-dir = "/etc/pinfall/a"
chat = -100
allowed-users = [7, 8]
api-url = "http://127.0.0.1:8081"
[agent]
command = ["agent"]
[audiences]
ops = ["topic", -100]
[gateway]
lease-renewal = "1s"
"#;

/// A directory that stands for `/etc/pinfall`.
struct Home(TempDir);

impl Home {
    fn with(config: &str) -> Self {
        let home = Self(TempDir::new().unwrap());
        home.write("token", TOKEN);
        home.write("cluster.key", "key");
        home.write("local.key", "another key");
        home.write("gateway.toml", &config.replace("/etc/pinfall", home.dir()));
        home
    }

    fn dir(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
        self.chmod(name, 0o600);
    }

    fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.0.path().join(name), Permissions::from_mode(mode)).unwrap();
    }

    fn check(&self) -> Result<String, String> {
        let output = Command::new(env!("CARGO_BIN_EXE_pinfall-gateway"))
            .args(["check", "--config", "gateway.toml"])
            .current_dir(&self.0)
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let text = text.replace(self.dir(), "/etc/pinfall");
        assert!(!text.contains("never-to-be-shown"), "{text}");
        match output.status.code() {
            Some(0) => Ok(text),
            Some(2) => Err(text),
            code => panic!("exit {code:?}: {text}"),
        }
    }

    #[track_caller]
    fn is_refused(&self, place: &str, cause: &str) {
        let error = self.check().expect_err(cause);
        let placed = error.starts_with(&format!("error: gateway.toml{place}"));
        assert!(placed && error.contains(cause), "{place} {cause}: {error}");
    }
}

#[test]
fn defaults_are_loopback_and_the_forum_alone() {
    let meaning = Home::with(GOOD).check().unwrap();
    for line in [
        "listen: 127.0.0.1:0",
        "allowed-chats: -100",
        "allowed-users: 7, 8",
    ] {
        assert!(meaning.lines().any(|found| found == line), "{meaning}");
    }
}

#[test]
fn the_example_in_the_manual_loads() {
    let manual = include_str!("../../docs/operating.md");
    let (_, rest) = manual.split_once("```toml\n").unwrap();
    let meaning = Home::with(rest.split_once("```").unwrap().0)
        .check()
        .unwrap();
    assert!(
        meaning.contains("api host: api.telegram.org\n"),
        "{meaning}"
    );
}

#[test]
fn a_pasted_space_that_is_not_plain_is_named() {
    Home::with(&GOOD.replacen(" = ", " =\u{a0}", 1)).is_refused(":", "U+00A0");
}

#[test]
fn files_saved_on_windows_mean_the_same() {
    let home = Home::with(&format!("\u{feff}{}", GOOD.replace('\n', "\r\n")));
    home.write("token", &format!("\u{feff}{TOKEN} \r\n"));
    assert_eq!(home.check().unwrap(), Home::with(GOOD).check().unwrap());
}

#[test]
fn a_mistake_is_reported_with_its_line_and_cause() {
    let token_key = format!("token = \"{TOKEN}\"");
    let token_list = format!("[\"{TOKEN}\"]");
    let token_url = format!("8081/bot{TOKEN}");
    let token_user = format!("//{TOKEN}@127");
    for (good, bad, line, cause) in [
        (
            "version = 1",
            "version = 2\nnew = 1",
            ":1:",
            "reads version 1, not 2",
        ),
        ("version = 1", "", ": ", "missing field `version`"),
        ("node = \"a\"", "node = \"../a\"", ":2:", "letters, digits"),
        ("node = \"a\"", "node = a", ":2:", "quoted"),
        ("node = \"a\"", &token_key, ":2:", "unknown field `token`"),
        ("/etc/pinfall/token", TOKEN, ":3:", "absolute path"),
        ("/token", "/lost", ":3:", "cannot read /etc/pinfall/lost"),
        ("/token", "", ":3:", "not a regular file"),
        (
            "cluster-key-file",
            "#",
            ": ",
            "missing field `cluster-key-file`",
        ),
        ("/etc/pinfall/a\"", "a\"", ":6:", "absolute path"),
        ("[7, 8]", "[]", ":8:", "`allowed-users` is empty"),
        ("[7, 8]", "[\"@ada\"]", ":8:", "expected i64"),
        ("[7, 8]", &token_list, ":8:", "<a token>"),
        (
            "[7, 8]",
            "[7]\nallowed-chats = []",
            ":9:",
            "lacks the forum",
        ),
        ("http:", "ftp:", ":9:", "https://host"),
        ("8081", "99999", ":9:", "https://host"),
        ("8081", &token_url, ":9:", "https://host"),
        ("//127", &token_user, ":9:", "https://host"),
        (
            "[agent]",
            "api-ca-file = \"/etc/pinfall/token\"\n[agent]",
            ":10:",
            "not https",
        ),
        ("[\"agent\"]", "[]", ":11:", "names no program"),
        ("[agent]", "[agent]\nprotocol = \"mcp\"", ":11:", "`acp`"),
        (
            "[agent]",
            "[agent]\nworkspace = \"/code\"",
            ":11:",
            "needs `protocol",
        ),
        ("[\"topic\", -100]", "[]", ":13:", "has no channel"),
        ("\"topic\"", "\"email\"", ":13:", "unknown channel"),
        ("-100]", "-200]", ":13:", "lacks -200"),
        ("\"1s\"", "\"soon\"", ":15:", "duration"),
        ("\"1s\"", "\"9s\"", ":15:", "shorter than `lease-lifetime`"),
        (
            "lease-renewal",
            "lease-renewel",
            ":15:",
            "unknown field `lease-renewel`",
        ),
    ] {
        Home::with(&GOOD.replacen(good, bad, 1)).is_refused(line, cause);
    }
}

#[test]
fn files_that_others_can_use_are_refused() {
    for (file, place) in [
        ("gateway.toml", " "),
        ("token", ":3:"),
        ("cluster.key", ":4:"),
    ] {
        for mode in [0o640, 0o602] {
            let home = Home::with(GOOD);
            home.chmod(file, mode);
            home.is_refused(
                place,
                &format!("{file} is open to other users (mode {mode:o})"),
            );
        }
    }
}

#[test]
fn a_token_file_holds_one_token_and_nothing_else() {
    let home = Home::with(GOOD);
    for (text, cause) in [
        (" \n".into(), "is empty"),
        (format!("TOKEN={TOKEN}"), "does not look like"),
        (format!("{TOKEN}\n{TOKEN}"), "does not look like"),
        (TOKEN.repeat(50_000), "larger than"),
    ] {
        home.write("token", &text);
        home.is_refused(":", cause);
    }
}
