//! Follows a command that runs a script in every package of an npm, Yarn or pnpm workspace.

use std::path::{Path, PathBuf};

use countersign_core::Result;
use serde_json::Value;

use super::programs::is_test_word;
use super::scan::{Caller, Scan};
use super::task_files::package_script;

const FOR_ALL_PACKAGES: [&str; 5] = ["--workspaces", "-ws", "workspaces", "-r", "--recursive"];
/// With one of these options, it is not known here which packages are left.
const FILTERS: [&str; 8] =
    ["--filter", "-F", "--workspace", "-w", "--include", "--exclude", "--since", "--from"];

impl Scan<'_> {
    pub(super) fn workspace_scripts(
        &mut self,
        arguments: &[String],
        caller: &Caller,
    ) -> Result<()> {
        let has = |options: &[&str]| {
            let mut own = arguments.iter().take_while(|word| *word != "--");
            own.any(|word| options.contains(&word.split('=').next().unwrap_or_default()))
        };
        if !has(&FOR_ALL_PACKAGES) || has(&FILTERS) {
            return Ok(());
        }
        for (manifest, text) in self.tree.texts(&self.member_manifests(caller)?)? {
            let script = package_script(&text, arguments);
            let Some(folder) = manifest.parent().filter(|_| !script.is_empty()) else { continue };
            if arguments.iter().any(|word| is_test_word(word)) {
                self.found.folders.insert(folder.to_owned());
            }
            let folders = vec![folder.to_owned()];
            self.script(&script, &Caller { folders, depth: caller.depth + 1, ..caller.clone() })?;
            self.found.manifests.insert(manifest);
        }
        Ok(())
    }

    fn member_manifests(&self, caller: &Caller) -> Result<Vec<PathBuf>> {
        let root = &caller.folders[..1];
        let text_of = |name: &str| self.tree.text(&root[0].join(name));
        let mut patterns = pnpm_patterns(&text_of("pnpm-workspace.yaml")?);
        patterns.extend(npm_patterns(&text_of("package.json")?));

        let mut manifests = Vec::new();
        for pattern in patterns {
            let path = Path::new(pattern.trim_start_matches('!')).join("package.json");
            // With `./` before it, a pattern such as `*` stands for one level of folders.
            let named = self.tree.files_named(&format!("./{}", path.display()), root);
            manifests.retain(|known| !named.contains(known));
            if !pattern.starts_with('!') {
                manifests.extend(named);
            }
        }
        Ok(manifests)
    }
}

fn npm_patterns(manifest: &str) -> Vec<String> {
    let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    let workspaces = &manifest["workspaces"];
    let list = workspaces.as_array().or(workspaces["packages"].as_array());
    list.into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
}

/// The items of the list `packages` in a `pnpm-workspace.yaml`.
fn pnpm_patterns(text: &str) -> Vec<String> {
    let mut patterns = Vec::new();
    for line in text.lines().skip_while(|line| !line.starts_with("packages:")).skip(1) {
        let line = line.split('#').next().unwrap_or_default().trim();
        match line.strip_prefix('-') {
            Some(item) => patterns.push(item.trim_matches([' ', '"', '\'']).to_owned()),
            None if line.is_empty() => {}
            None => break,
        }
    }
    patterns
}
