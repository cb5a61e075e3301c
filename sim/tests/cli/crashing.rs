//! `pinfall crash`, and the control under which it runs a program.

use std::{fs, io::ErrorKind, net::TcpListener, os::unix::net::UnixListener, thread::yield_now};

use nix::sys::signal::Signal;

use crate::{Outcome, Workdir, serving::Running};

/// `db` is whole, and it is new once that has been promised.
const CHECK: &str =
    r#"'if grep -q saved; then test "$(cat db)" = new; else grep -qx "old\|new" db; fi'"#;

fn with_old_db() -> Workdir {
    let workdir = Workdir::new();
    fs::create_dir(workdir.0.path().join("data")).unwrap();
    workdir.write("data/db", "old");
    workdir
}

fn crash(workdir: &Workdir, program: &str) -> Outcome {
    workdir.run_programs(&format!(
        "pinfall crash --data data --check {CHECK} --json - --junit junit.xml -- {program}"
    ))
}

fn python(script: &str) -> Outcome {
    let workdir = with_old_db();
    workdir.write(
        "script.py",
        format!("import ctypes, mmap, os, shutil, tempfile\n{script}"),
    );
    crash(&workdir, "python3 script.py")
}

#[track_caller]
fn causes(outcome: Outcome) -> Vec<String> {
    let report = outcome.exits(1).json();
    report["failures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["message"].as_str().unwrap().into())
        .collect()
}

fn judges_each_way_of_saving(workdir: &Workdir, program: &str) {
    let causes = |care| causes(crash(workdir, &format!("{program} {care}")));
    assert_eq!(
        causes("in-place")[0],
        "`db` was emptied before its new contents were written"
    );
    assert_eq!(
        causes("no-sync"),
        ["`db` was renamed before its contents were synced"]
    );
    assert_eq!(
        causes("no-folder-sync"),
        ["`db` was renamed, but its folder was not synced"]
    );
    assert_eq!(
        crash(workdir, &format!("{program} careful"))
            .exits(0)
            .json()["points"],
        5
    );
    assert_eq!(workdir.read("data/db"), "old");
}

#[test]
fn python_is_judged() {
    judges_each_way_of_saving(&with_old_db(), "python3 $PROGRAMS/save.py");
}

#[test]
fn node_is_judged() {
    judges_each_way_of_saving(&with_old_db(), "node $PROGRAMS/save.mjs");
}

#[test]
fn a_static_binary_is_judged() {
    let workdir = with_old_db();
    workdir
        .run_programs("cc -static -Wall -Werror -o save $PROGRAMS/save.c")
        .exits(0);
    judges_each_way_of_saving(&workdir, "./save");
}

#[test]
fn sqlite_keeps_the_promises_of_its_manual_and_no_more() {
    let sqlite = |settings: &str, slack: u8| {
        Workdir::new().run_programs(&format!(
        "python=$(python3 -c 'import sys; print(sys.executable)')
         pinfall crash --check \"$python -S $PROGRAMS/commits.py check {slack}\" -- $python $PROGRAMS/commits.py {settings} 2"
    ))
    };
    sqlite("wal full", 0).exits(0);
    sqlite("truncate full", 0).exits(0);
    sqlite("delete extra", 0).exits(0);
    // Removing the journal is what commits, and only `extra` syncs that.
    sqlite("delete full", 1).exits(0);
    sqlite("delete full", 0)
        .exits(1)
        .says("`db-journal` was removed, but its folder was not synced");
    sqlite("wal normal", 0)
        .exits(1)
        .says("`db-wal` was changed, but not synced");
    sqlite("delete off", 2).exits(1);
}

#[test]
fn a_failure_shows_what_was_lost_and_its_command_rebuilds_the_folder() {
    let workdir = with_old_db();
    let outcome = crash(&workdir, "sh -c 'printf new > \"<b>\" && mv \"<b>\" db'")
        .exits(1)
        .says("write 3 bytes to `<b>` at offset 0  <- lost")
        .says("came back in 3 of 3");
    let command = outcome.json()["failures"][0]["rebuild"]
        .as_str()
        .unwrap()
        .to_owned();
    workdir.run_programs(&command).exits(0);
    assert_eq!(
        workdir.read(&format!("{}/db", command.rsplit(' ').next().unwrap())),
        ""
    );
    assert!(workdir.read("junit.xml").contains("to `&lt;b&gt;`"));
}

#[test]
fn other_ways_to_change_a_file_are_followed() {
    let map = "m = mmap.mmap(os.open('db', os.O_RDWR), 0)\nm[:] = b'new'\n";
    let mapped = causes(python(&format!("{map}print('saved')")));
    assert!(
        mapped.contains(&"`db` was changed, but not synced".into()),
        "{mapped:?}"
    );
    let flushed = causes(python(&format!("{map}m.flush()\nprint('saved')")));
    assert_eq!(
        flushed,
        ["`db` was overwritten in place, where a power loss can tear a write"]
    );
    let finish = "os.fsync(os.open('.', 0))\nprint('saved')";
    let copied = "f, name = tempfile.mkstemp()\nos.write(f, b'new')\nshutil.copy(name, 'copy')\nos.rename('copy', 'db')\n";
    assert_eq!(
        causes(python(&format!("{copied}{finish}"))),
        ["`db` was renamed before its contents were synced"]
    );
    let unnamed = "f = os.open('.', os.O_TMPFILE | os.O_WRONLY | os.O_DSYNC)\nos.writev(f, [b'ne', b'w'])\nos.mkdir('a')\n\
        os.link(f'/proc/self/fd/{f}', 'a/x', src_dir_fd=f)\nos.symlink('x', 'a/y')\nos.rename('a', 'b')\nos.rename('b/x', 'db')\nshutil.rmtree('b')\n";
    python(&format!("{unnamed}{finish}")).exits(0);
    let early = causes(python(
        "open('other', 'w')\nprint('saved')\nopen('db', 'r+').write('new')",
    ));
    assert_eq!(
        early[0],
        "the program printed its promise before it changed `db`"
    );
}

#[test]
fn what_cannot_be_followed_is_never_a_pass() {
    let unlocked = "libc = ctypes.CDLL(None)\nlibc.mmap.restype = ctypes.c_void_p\nopen('x', 'w').write('old')\n\
        at = ctypes.c_void_p(libc.mmap(None, 3, 1, 1, os.open('x', os.O_RDWR), 0))\nlibc.mprotect(at, 3, 3)\nctypes.memmove(at, b'new', 3)";
    python(unlocked)
        .exits(3)
        .says("`x` changed in a way that could not be followed");
    python("open('x', 'w').write('old'); os.sync(); ctypes.CDLL(None).renameat2(-100, b'x', -100, b'db', 2)").exits(3).says("exchanges two names");
    python("assert ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) >= 0")
        .exits(2)
        .says("it asked for io_uring");
    python("print('nothing')").exits(3).says("changed no file");
}

#[test]
fn every_way_of_waiting_takes_virtual_time() {
    let report = Workdir::new()
        .run_programs("pinfall crash --check true --json - -- python3 $PROGRAMS/waits.py")
        .exits(0)
        .json();
    assert_eq!(
        report["simulated_seconds"].as_f64().unwrap().round(),
        7200.0
    );
}

#[test]
fn the_seed_fixes_a_programs_randomness() {
    let workdir = Workdir::with(
        "draw.py",
        "import os, random\nprint(os.urandom(4), random.random(), hash('a'), open('/dev/urandom', 'rb').read(4))\nopen('x', 'w')",
    );
    let drawn = |seed| {
        workdir
            .run_programs(&format!(
                "pinfall crash --seed {seed} --check 'cat; false' -- python3 draw.py"
            ))
            .exits(2)
            .stderr
    };
    assert_eq!(drawn(1), drawn(1));
    assert_ne!(drawn(1), drawn(2));
}

#[test]
fn a_program_reaches_nothing_outside_and_changes_nothing_there() {
    let workdir = with_old_db();
    let (port, socket) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UnixListener::bind(workdir.0.path().join("socket")).unwrap(),
    );
    let address = port.local_addr().unwrap().port();
    let reach = |script: String| {
        workdir.run_programs(&format!("pinfall crash --check true -- python3 -c \"import os; from socket import *; {script}\"")).exits(2)
    };
    reach(format!("create_connection(('127.0.0.1', {address}))")).says("refused");
    reach("socket(AF_UNIX).connect('$PWD/socket')".into()).says("refused");
    reach("open('$PWD/data/db', 'w')".into())
        .says("Only its working folder and $TMPDIR can be written");
    reach("os.kill($$, 0)".into()).says("No such process");
    port.set_nonblocking(true)
        .and(socket.set_nonblocking(true))
        .unwrap();
    assert_eq!(
        [port.accept().map(drop), socket.accept().map(drop)].map(|it| it.unwrap_err().kind()),
        [ErrorKind::WouldBlock; 2]
    );
    assert_eq!(workdir.read("data/db"), "old");
}

#[test]
fn nothing_that_a_program_or_a_check_started_outlives_it() {
    let workdir = Workdir::new();
    let mark = workdir.0.path().to_str().unwrap();
    let survivors = || {
        let commands = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
        commands
            .filter(|command| {
                command.starts_with(b"sh\0") && command.ends_with(format!("\0{mark}\0").as_bytes())
            })
            .count()
    };
    let daemon = format!("setsid sh -c 'sleep 1d; :' {mark} &");
    workdir
        .run_programs(&format!(
            "pinfall crash --check \"{daemon} sleep 0.1\" -- sh -c \"{daemon} sleep 1; : > x\""
        ))
        .exits(0);
    assert_eq!(survivors(), 0);
    for (signal, code) in [(Signal::SIGINT, Some(2)), (Signal::SIGKILL, None)] {
        let mut pinfall = Running::start(
            &workdir,
            &[
                "crash",
                "--check",
                "true",
                "--",
                "sh",
                "-c",
                &format!("{daemon} while :; do :; done"),
            ],
        );
        while survivors() == 0 {
            yield_now();
        }
        assert_eq!(pinfall.end(signal), code);
        assert!((0..2000).any(|_| survivors() == 0));
    }
}

#[test]
fn what_fails_or_hangs_with_no_crash_is_bad_input_and_a_hang_after_one_is_a_violation() {
    let workdir = with_old_db();
    let run = |arguments: &str| {
        workdir.run_programs(&format!("pinfall crash --hang-after 1s {arguments}"))
    };
    for (arguments, cause) in [
        (
            "--check true -- nothing-of-this-name",
            "cannot start \"nothing-of-this-name\"",
        ),
        (
            "--check true -- sh -c 'echo broken >&2; exit 7'",
            "fails with no crash at all: exit status: 7\n    | broken",
        ),
        (
            "--check true -- sh -c 'while :; do :; done'",
            "the program \"sh\" hangs",
        ),
        (
            "--check true -- sleep infinity",
            "waited for something that never came",
        ),
        (
            "--check 'test -e y' -- touch x",
            "the check fails with no crash at all",
        ),
        (
            "--check 'sleep 9' -- touch x",
            "it hangs, and was stopped after 1s",
        ),
        (
            "--check true --data nowhere -- touch x",
            "cannot copy nowhere",
        ),
        ("--check ' ' -- touch x", "--check is empty"),
        (
            "--check 'echo /bot12:a-made-up-token-0123456789/ 0123456789abcdef0123456789: lost; false' -- touch x",
            "| /[hidden]/ 0123456789abcdef0123456789: lost",
        ),
    ] {
        run(arguments).exits(2).says(cause);
    }
    run("--check 'test -e x || sleep 9' -- touch x")
        .exits(1)
        .says("it hangs")
        .says("as it was before the program ran");
}
