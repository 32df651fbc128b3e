//! Prepares a run for measuring. Each language's part is switched on by its file in the folder
//! `lines`, which is written only if a file of that language has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use countersign_source::{CodeLine, LanguageFamily, ProbeTarget, with_probes};
use countersign_workspace::Checkout;
use serde_json::json;

use super::llvm::{CountedFile, CountsRequest};
use super::{LinesRequest, WatchedFile, marks};
use crate::paths::CopyPaths;
use crate::setup::Setup;

/// The scripts, each with the path at which it is installed.
pub(crate) const FILES: &[(&str, &str)] = &[
    ("lib/countersign_lines.py", include_str!("python/countersign_lines.py")),
    ("lib/countersign_line_children.py", include_str!("python/countersign_line_children.py")),
    ("lib/countersign_line_probes.py", include_str!("python/countersign_line_probes.py")),
    ("lines/node/endings.cjs", include_str!("node/endings.cjs")),
    ("lines/node/marks.cjs", include_str!("node/marks.cjs")),
    ("lines/node/measure.cjs", include_str!("node/measure.cjs")),
    ("lines/node/positions.cjs", include_str!("node/positions.cjs")),
    ("lines/node/preload.cjs", include_str!("node/preload.cjs")),
    ("lines/go.sh", include_str!("go.sh")),
    ("lines/rust/rustc.sh", include_str!("rust/rustc.sh")),
    ("lines/rust/rustdoc.sh", include_str!("rust/rustdoc.sh")),
    ("lines/rust/start.rs", include_str!("rust/start.rs.txt")),
];

/// Each of Cargo's variables that is set, with its key in a configuration file and our script.
const CARGO_WRAPPERS: [(&str, &str, &str); 2] = [
    ("RUSTC_WORKSPACE_WRAPPER", "rustc-workspace-wrapper", "rustc.sh"),
    ("RUSTDOC", "rustdoc", "rustdoc.sh"),
];

/// Sets the variables that measuring needs.
pub(crate) fn instrument(setup: &mut Setup) {
    if setup.request.lines.files_of(LanguageFamily::Rust).is_empty() {
        return;
    }
    let is_taken = |(variable, key, _): &(&str, &str, &str)| {
        setup.host.var(variable).is_some() || has_cargo_build_setting(setup, key)
    };
    if CARGO_WRAPPERS.iter().any(is_taken) {
        tracing::debug!("the project wraps Rust's compiler itself, so its lines are not measured");
        return;
    }
    for (variable, _, script) in CARGO_WRAPPERS {
        setup.set(variable, &setup.folder().join("lines/rust").join(script).to_string_lossy());
    }
}

fn has_cargo_build_setting(setup: &Setup, key: &str) -> bool {
    let folders = setup.paths.enclosing_folders().map(|folder| folder.join(".cargo"));
    let folders = folders.chain(crate::runners::cargo::config::cargo_home(setup.host));
    let files = folders.flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)));
    files.filter(|file| file.is_file()).any(|file| {
        let config = fs::read_to_string(file).unwrap_or_default().parse::<toml::Table>();
        config.is_ok_and(|config| config.get("build").is_some_and(|build| build.get(key).is_some()))
    })
}

/// Writes what the scripts read, once those are installed for `copy`.
pub(crate) fn install(copy: &Checkout, paths: &CopyPaths, request: &LinesRequest) -> Result<()> {
    if request.files.is_empty() {
        return Ok(());
    }
    let marks = marks::folder(paths);
    fs::create_dir_all(&marks).at("create", &marks)?;
    describe_python(paths, &request.files_of(LanguageFamily::Python))?;
    describe_javascript(paths, &request.files_of(LanguageFamily::JavaScript))?;
    write_go_overlay(paths, &request.files_of(LanguageFamily::Go))?;
    describe_rust(paths, &request.files_of(LanguageFamily::Rust))?;
    if request.is_own_run {
        write(paths, "own_run", "")?;
        for (index, file) in request.files_of(LanguageFamily::Jvm) {
            copy.write_file(&file.path, probed_text(paths, index, file).as_bytes())?;
        }
    }
    Ok(())
}

fn write(paths: &CopyPaths, name: &str, text: &str) -> Result<PathBuf> {
    let file = paths.plugins().join("lines").join(name);
    fs::write(&file, text).at("write", &file)?;
    Ok(file)
}

/// Python gets lines of text, as importing `json` would slow every process down.
fn describe_python(paths: &CopyPaths, files: &[(usize, &WatchedFile)]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let mut listing = String::new();
    for (index, file) in files {
        let statements: BTreeSet<_> = file.lines.iter().map(|line| line.statement).collect();
        let ranges: Vec<_> =
            statements.iter().map(|(first, last)| format!("{first}-{last}")).collect();
        listing += &format!("{index}\t{}\t{}\n", ranges.join(" "), paths.absolute(&file.path));
    }
    write(paths, "python", &listing).map(drop)
}

fn describe_javascript(paths: &CopyPaths, files: &[(usize, &WatchedFile)]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let mut described = Vec::new();
    for (index, file) in files {
        let texts: Vec<&str> = file.text.split('\n').collect();
        let mut lines = Vec::new();
        for line in &file.lines {
            let text = texts.get(line.number as usize - 1).copied().unwrap_or_default();
            lines.push((line.number, utf16_columns(text, line)));
        }
        let path = paths.absolute(&file.path);
        let text = file.text.trim_start_matches('\u{feff}');
        described.push(json!({"index": index, "path": path, "text": text, "lines": lines}));
    }
    write(paths, "javascript.json", &json!(described).to_string()).map(drop)
}

/// The columns of `line` as JavaScript counts them. `text` is that line.
fn utf16_columns(text: &str, line: &CodeLine) -> Vec<usize> {
    let starts = line.columns.iter().filter_map(|column| text.get(..*column as usize));
    starts.map(|start| start.trim_start_matches('\u{feff}').encode_utf16().count()).collect()
}

fn write_go_overlay(paths: &CopyPaths, files: &[(usize, &WatchedFile)]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let mut replacements = BTreeMap::new();
    for (index, file) in files {
        let probed = write(paths, &format!("{index}.go"), &probed_text(paths, *index, file))?;
        replacements.insert(paths.absolute(&file.path), probed.to_string_lossy().into_owned());
    }
    write(paths, "overlay.json", &json!({"Replace": replacements}).to_string()).map(drop)
}

/// The name of the code that is added to a Go or Java file.
pub(super) fn probe_name(index: usize) -> String {
    format!("countersignLines{index}")
}

fn probed_text(paths: &CopyPaths, index: usize, file: &WatchedFile) -> String {
    let mark = |name: &str| format!("{}/{index}.{name}", marks::folder(paths).display());
    let target =
        ProbeTarget { name: probe_name(index), prefix: mark("ran."), loaded: mark("loaded") };
    with_probes(&file.path, &file.text, &file.lines, &target).unwrap_or_else(|| file.text.clone())
}

/// The file that describes the Rust files to [`mark_counted_lines`](super::mark_counted_lines).
pub(super) fn counts_request_file(paths: &CopyPaths) -> PathBuf {
    paths.plugins().join("lines/rust.json")
}

fn describe_rust(paths: &CopyPaths, files: &[(usize, &WatchedFile)]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let marks = marks::folder(paths);
    // The list outlasts the run, as Cargo would not build the programs again for a second one.
    let program_list = paths.scratch.join("cache/countersign-programs");
    // With `%c` the counters are kept in the file itself, so a killed process loses none.
    let (name, llvm_option) = if cfg!(target_os = "linux") {
        ("%m%c.profraw", "-runtime-counter-relocation")
    } else {
        ("%m.profraw", "")
    };
    let quoted = |path: &Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
    let settings = format!(
        "export LLVM_PROFILE_FILE={}\nLLVM_OPTION={llvm_option}\nPROGRAM_LIST={}\nLIBRARY_ENDING={}\n",
        quoted(&marks.join(name)),
        quoted(&program_list),
        std::env::consts::DLL_EXTENSION,
    );
    write(paths, "rust/settings.sh", &settings)?;

    let mut counted = Vec::new();
    for (index, file) in files {
        let path = paths.absolute(&file.path).into();
        counted.push(CountedFile { index: *index, path, lines: file.lines.clone() });
    }
    let request = CountsRequest { marks, program_list, files: counted };
    let text = serde_json::to_string(&request).map_err(std::io::Error::from);
    let file = counts_request_file(paths);
    text.and_then(|text| fs::write(&file, text)).at("write", &file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn javascript_counts_columns_in_utf16_and_without_a_byte_order_mark() {
        let line = CodeLine { number: 1, statement: (1, 1), columns: vec![3, 13] };
        assert_eq!(utf16_columns("\u{feff}f('😀', x)", &line), [0, 8]);
    }
}
