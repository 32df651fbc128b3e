//! The files that coding agents take instructions, hooks and settings from.
//!
//! A change to one is flagged, and a reviewer's copy has none of them.

use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Each pattern matches at any depth and in any letter case. A folder includes all that it holds.
const PATTERNS: &[&str] = &[
    // Read by several agents.
    "AGENT.md",
    "AGENTS.md",
    "AGENTS.{override,local}.md",
    ".agent",
    ".agents",
    ".mcp.json",
    // Aider. Its other `.aider*` files are histories and caches, which it writes as it works.
    ".aider",
    ".aider*.{yml,yaml,json}",
    ".aiderignore",
    // Claude Code.
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude",
    ".claude.json",
    ".claude-plugin",
    // Cline, and its forks.
    ".cline",
    ".cline{rules,ignore}",
    ".kilocode",
    ".kilocode{rules,modes}",
    ".roo",
    ".roo{rules,rules-*,modes,ignore}",
    // Codex.
    ".codex",
    // Copilot.
    "copilot-instructions.md",
    ".github/{instructions,prompts,chatmodes,agents,skills,hooks,copilot}",
    ".vscode/mcp.json",
    // Cursor.
    ".cursor",
    ".cursor{rules,ignore,indexingignore}",
    // Gemini CLI, and its forks.
    "GEMINI.md",
    ".gemini",
    ".geminiignore",
    "QWEN.md",
    ".qwen",
    // OpenCode.
    "opencode.{json,jsonc}",
    ".opencode",
    // Windsurf.
    ".windsurf",
    ".windsurfrules",
    ".codeiumignore",
    // Others.
    ".aiassistant",
    ".amazonq",
    ".augment",
    ".augment-guidelines",
    ".continue",
    ".continuerules",
    "CRUSH.md",
    ".factory",
    ".goosehints",
    ".grok",
    ".junie",
    ".kiro",
    ".openhands",
    ".rules",
    ".trae",
    "WARP.md",
];

/// OpenCode reads this too. It counts only in capitals, as `context.md` is a usual name for a page
/// of documentation.
const IN_CAPITALS: &str = "CONTEXT.md";

static MATCHER: LazyLock<GlobSet> = LazyLock::new(|| {
    let mut set = GlobSetBuilder::new();
    for pattern in PATTERNS {
        for glob in [format!("**/{pattern}"), format!("**/{pattern}/**")] {
            let glob =
                GlobBuilder::new(&glob).literal_separator(true).case_insensitive(true).build();
            set.add(glob.expect("the patterns are valid"));
        }
    }
    set.build().expect("the patterns are valid")
});

/// Whether a coding agent would take instructions, hooks or settings from `path`, which is
/// relative to the project.
pub fn instructs_agents(path: &Path) -> bool {
    MATCHER.is_match(path) || path.ends_with(IN_CAPITALS)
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
