//! Describes a copy to `python/countersign_copy.py`, so that Python's loader can tell the copy's
//! code from an installed version of the project.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use countersign_workspace::Checkout;

use crate::manifests::parse_manifest;
use crate::paths::CopyPaths;

/// The name of the file, in the installed folder.
pub(crate) const FILE: &str = "copy";

/// The fields of the script's class `Copy`, with zero bytes between them.
pub(crate) fn describe(copy: &Checkout, paths: &CopyPaths) -> Vec<u8> {
    let seen_top = paths.seen_workdir.ancestors().nth(paths.depth).unwrap_or(&paths.seen_workdir);
    let name = package_name(&copy.artifact_root()).unwrap_or_default();
    let lender = copy.dependency_root();
    let checkouts = copy.store().checkouts();
    let mut fields = vec![name.as_bytes()];
    for folder in [seen_top, &paths.seen_workdir, &paths.scratch, &lender] {
        fields.push(folder.as_os_str().as_bytes());
    }
    fields.extend(checkouts.iter().map(|checkout| checkout.as_os_str().as_bytes()));
    fields.join(&0)
}

/// The name of the Python package in `folder`, as its `.dist-info` folder has it.
fn package_name(folder: &Path) -> Option<String> {
    let file = folder.join("pyproject.toml");
    let manifest = parse_manifest(&file, &std::fs::read_to_string(&file).ok()?)?;
    let name = manifest["project"]["name"].as_str().or(manifest["tool"]["poetry"]["name"].as_str());
    Some(name?.to_lowercase().replace(['-', '.'], "_"))
}
