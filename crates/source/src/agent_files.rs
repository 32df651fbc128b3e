//! The files that coding agents take instructions, hooks and settings from.
//!
//! A change to one is flagged, and a reviewer's copy has none of them. The patterns are in
//! `agent_files.txt`. Each adapter declares the files that its agent reads, and a test of the
//! adapters fails if one of those is missing here.

use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

static MATCHER: LazyLock<GlobSet> = LazyLock::new(|| {
    let mut set = GlobSetBuilder::new();
    for line in include_str!("agent_files.txt").lines() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let globs = match line.strip_prefix('=') {
            Some(name) => vec![format!("**/{name}")],
            None => vec![format!("**/{line}"), format!("**/{line}/**")],
        };
        for glob in globs {
            let mut builder = GlobBuilder::new(&glob);
            builder.literal_separator(true).case_insensitive(!line.starts_with('='));
            set.add(builder.build().expect("the patterns are valid"));
        }
    }
    set.build().expect("the patterns are valid")
});

/// Whether a coding agent would take instructions, hooks or settings from `path`, which is
/// relative to the project.
pub fn instructs_agents(path: &Path) -> bool {
    MATCHER.is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instruction_files_are_known_at_any_depth_and_in_any_case() {
        for path in [
            "AGENTS.md",
            "lib/agents.OVERRIDE.md",
            "a/b/.Claude/commands/go.md",
            ".claude",
            ".github/copilot-instructions.md",
            "web/.GitHub/Instructions/all.md",
            ".clinerules",
            ".clinerules/style.md",
            ".windsurfrules",
            ".aider.model.settings.yml",
            "opencode.jsonc",
            "lib/CONTEXT.md",
        ] {
            assert!(instructs_agents(Path::new(path)), "{path}");
        }
    }

    #[test]
    fn files_with_similar_names_are_ordinary() {
        for path in [
            "src/agents/mod.rs",
            "docs/context.md",
            "instructions/a.md",
            ".github/workflows/agents.yml",
            "MY_AGENTS.md",
            ".aider.chat.history.md",
            "udev/50-usb.rules",
        ] {
            assert!(!instructs_agents(Path::new(path)), "{path}");
        }
    }
}
