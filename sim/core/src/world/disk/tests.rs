//! What a power loss can leave, and what it cannot.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use super::*;

fn text(disk: &Disk, path: &str) -> Option<String> {
    let file = disk.open(path).ok()?;
    Some(file.read(|bytes| String::from_utf8_lossy(bytes).into_owned()))
}

/// Every state that `work` and a power loss leave of a disk that durably had "old" at `a`.
fn outcomes(work: impl Fn(&mut Disk) -> io::Result<()>) -> BTreeSet<[Option<String>; 2]> {
    let left = |seed| {
        let mut disk = Disk::default();
        let file = disk.create("a").unwrap();
        file.write_at(0, b"old");
        file.sync();
        disk.sync_dir("").unwrap();
        work(&mut disk).unwrap();
        disk.lose_power(&mut ChaCha8Rng::seed_from_u64(seed));
        ["a", "b"].map(|path| text(&disk, path))
    };
    (0..4000).map(left).collect()
}

fn at_a(work: impl Fn(&mut Disk) -> io::Result<()>) -> BTreeSet<String> {
    outcomes(work)
        .into_iter()
        .map(|[a, _]| a.unwrap())
        .collect()
}

#[test]
fn a_replacement_is_certain_only_with_both_syncs_and_whole_only_with_its_own() {
    let replace = |sync_file, sync_dir| {
        at_a(|disk| {
            let file = disk.create("b")?;
            file.write_at(0, b"new");
            if sync_file {
                file.sync();
            }
            disk.rename("b", "a")?;
            if sync_dir { disk.sync_dir("") } else { Ok(()) }
        })
    };
    assert_eq!(Vec::from_iter(replace(true, true)), ["new"]);
    assert_eq!(Vec::from_iter(replace(true, false)), ["new", "old"]);
    for sync_dir in [true, false] {
        let left = replace(false, sync_dir);
        assert!(
            ["", "ne", "n\0w", "new"]
                .iter()
                .all(|it| left.contains(*it)),
            "{left:?}"
        );
        assert_eq!(left.contains("old"), !sync_dir);
    }
}

#[test]
fn a_write_in_place_is_torn_between_old_and_new() {
    let left = at_a(|disk| disk.open("a").map(|file| file.write_at(0, b"NEW")));
    assert_eq!(
        Vec::from_iter(left),
        ["NEW", "NEd", "NlW", "Nld", "oEW", "olW", "old"]
    );
}

#[test]
fn a_rename_never_loses_its_file_even_when_the_old_name_is_used_again() {
    for left in outcomes(|disk| {
        disk.rename("a", "b")
            .and_then(|()| disk.create("a").map(drop))
    }) {
        let copies = left.iter().flatten().filter(|text| *text == "old");
        assert_eq!(copies.count(), 1, "{left:?}");
    }
}

#[test]
fn what_is_called_durable_survives_any_order_of_calls() {
    let paths = ["s/a", "s/b", "s/t/a", "u/a"];
    let (mut rng, mut disk, mut held) = (ChaCha8Rng::seed_from_u64(0), Disk::default(), 0);
    for call in 0..20_000_u32 {
        let [path, other] = [(); 2].map(|()| *paths.choose(&mut rng).unwrap());
        let outcome = match rng.random_range(0..13) {
            0 => disk.create_dir(folder_of(path)),
            1..=3 => disk
                .create(path)
                .map(|file| file.write_at(call as usize % 7, call.to_string().as_bytes())),
            4 => disk.open(path).map(|file| file.set_len(call as usize % 9)),
            5 | 6 => disk.open(path).map(|file| file.sync()),
            7 | 8 => disk.rename(path, other),
            9 => disk.remove(path),
            10 | 11 => disk.sync_dir(folder_of(path)),
            _ => {
                let durable = paths.iter().filter(|path| disk.is_durable(path));
                let before = Vec::from_iter(durable.map(|path| (path, text(&disk, path))));
                disk.lose_power(&mut rng);
                for (path, was) in before {
                    assert_eq!(text(&disk, path), was, "{path}, at call {call}");
                    held += usize::from(was.is_some());
                }
                Ok(())
            }
        };
        assert!(
            outcome
                .err()
                .is_none_or(|error| error.kind() == ErrorKind::NotFound)
        );
    }
    assert!(held > 500, "only {held} files were durable");
}

#[test]
fn a_folder_moves_or_goes_whole_and_leaves_no_orphan() {
    let left = |seed| {
        let mut disk = Disk::default();
        disk.create_dir("old").unwrap();
        drop(["old/kept", "old/gone"].map(|path| disk.create(path).unwrap()));
        disk.sync_all();
        disk.remove("old/gone").unwrap();
        disk.rename("old", "new").unwrap();
        disk.remove("new/kept").unwrap();
        disk.remove_dir("new").unwrap();
        disk.lose_power(&mut ChaCha8Rng::seed_from_u64(seed));
        Vec::from_iter(disk.names().keys().cloned()).join(" ")
    };
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter((0..200).map(left))),
        [
            "",
            "new",
            "new new/kept",
            "old old/gone old/kept",
            "old old/kept"
        ]
    );
}
