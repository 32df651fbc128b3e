//! On macOS, `/usr/bin/python3`, `git` and `make` are shims, which may start a process to find the
//! real program among the developer tools. A process that can start no other is given the real one.

use std::env;
use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::process::Process;

const SHIMS: &str = "/usr/bin";
/// Where the developer tools are unless `DEVELOPER_DIR` says so, with the user's choice first.
const USUAL_FOLDERS: [&str; 3] = [
    "/var/db/xcode_select_link",
    "/Applications/Xcode.app/Contents/Developer",
    "/Library/Developer/CommandLineTools",
];

/// Has `process`, which runs `program`, find the developer tools before their shims.
pub(crate) fn bypass_shims(host: &Host, mut process: Process, program: &Path) -> Process {
    let folders = host.path("DEVELOPER_DIR").into_iter().chain(USUAL_FOLDERS.map(PathBuf::from));
    let Some(tools) = folders.map(|folder| folder.join("usr/bin")).find(|tools| tools.is_dir())
    else {
        return process;
    };
    if let Ok(name) = program.strip_prefix(SHIMS)
        && tools.join(name).is_file()
    {
        process = process.with_program(tools.join(name));
    }
    let mut folders = Vec::new();
    for folder in env::split_paths(process.variable("PATH").unwrap_or_default()) {
        if folder == Path::new(SHIMS) {
            folders.push(tools.clone());
        }
        folders.push(folder);
    }
    match env::join_paths(folders) {
        Ok(path) => process.env("PATH", path),
        Err(_) => process,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_real_program_runs_in_place_of_its_shim() {
        let developer = tempfile::tempdir().unwrap();
        let tools = developer.path().join("usr/bin");
        std::fs::create_dir_all(&tools).unwrap();
        std::os::unix::fs::symlink("/bin/sh", tools.join("python3")).unwrap();
        let variables = [
            ("DEVELOPER_DIR".into(), developer.path().into()),
            ("PATH".into(), "/own:/usr/bin:/bin".into()),
        ];
        let host = Host::new(variables, Vec::new(), &[], |_| false);

        let shim = Path::new("/usr/bin/python3");
        let process = bypass_shims(&host, host.trusted(shim, Path::new("/"), &[]), shim);
        let output = process.args(["-c", "echo $PATH"]).run().unwrap();
        assert_eq!(output.stdout.text(), format!("/own:{}:/usr/bin:/bin\n", tools.display()));
    }
}
