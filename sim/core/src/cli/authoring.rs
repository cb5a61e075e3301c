//! The commands for writing scenarios: `new`, `check` and `schema`.

use std::{fs::File, io::Write, path::PathBuf};

use super::{
    Error, Outcome, Program,
    output::{print, program},
};
use crate::{
    report::{Count, Verdict, quoted_path},
    scenario::{self, Scenario},
};

/// Never replaces a file.
pub(super) fn new<S: Program>(mut path: PathBuf) -> Outcome {
    let is_toml = |extension: &std::ffi::OsStr| extension.eq_ignore_ascii_case("toml");
    if path.is_dir() && path.to_string_lossy().ends_with(['/', '.']) {
        let path = path.display();
        return Err(Error::Usage(format!(
            "{path} is a folder: name a file in it"
        )));
    } else if !path.extension().is_some_and(is_toml) {
        path.as_mut_os_string().push(".toml");
    }
    File::create_new(&path)
        .and_then(|mut file| file.write_all(S::STARTER.as_bytes()))
        .map_err(Error::writing(&path))?;
    let path = path.to_string_lossy();
    let (program, quoted) = (program(), quoted_path(&path));
    print(format_args!("wrote {path}\nrun:  {program} run {quoted}\n"))?;
    Ok(Verdict::Pass)
}

pub(super) fn check<S: Program>(paths: &[PathBuf]) -> Outcome {
    let mut bad = 0;
    for found in paths.iter().flat_map(Scenario::<S>::find_each) {
        match found {
            Ok(scenario) => print(format_args!("ok  {}\n", scenario.name()))?,
            Err(error) => {
                bad += 1;
                eprintln!("error: {error}\n");
            }
        }
    }
    match bad {
        0 => Ok(Verdict::Pass),
        _ => Err(Error::Usage(format!(
            "{} did not pass the check",
            Count(bad, "file")
        ))),
    }
}

pub(super) fn schema<S: Program>() -> Outcome {
    print(format_args!(
        "{:#}\n",
        scenario::schema::of::<S>().as_value()
    ))?;
    Ok(Verdict::Pass)
}
