//! The code block in which a bare model writes a whole file.

use countersign_core::text::fence;

const SHORT_FENCE: &str = "```";

/// A llama.cpp grammar for the block that replaces `old`, and nothing else.
///
/// Small models close a block with three backticks whatever opened it, and then talk until they
/// are cut off. So the fence is longer only where `old` has a line that would end a short one.
pub(super) fn grammar(path: &str, old: &str) -> String {
    let fence = if fits_a_short_fence(old) { SHORT_FENCE.into() } else { fence(old) };
    let nests = fence == SHORT_FENCE && (path.ends_with(".md") || old.contains(SHORT_FENCE));
    let part = if nests { r#"line | "```" [a-zA-Z] [^`\n]* "\n" line* "```\n""# } else { "line" };
    let fewer = fence.len() - 1;
    format!(
        "root ::= \"{fence}\" [a-z]{{0,20}} \"\\n\" ({part})* \"{fence}\"\n\
         line ::= \"`\"{{0,{fewer}}} ([^`\\n] [^\\n]*)? \"\\n\"\n"
    )
}

/// Whether each block in `text` opens with a language, which tells it from the outer block's end.
fn fits_a_short_fence(text: &str) -> bool {
    let tags: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix(SHORT_FENCE)).collect();
    let is_language =
        |tag: &str| tag.starts_with(|c: char| c.is_ascii_alphabetic()) && !tag.contains('`');
    tags.chunks(2).all(|block| matches!(block, [opening, ""] if is_language(opening)))
}

/// What lies between the first fence and the last.
pub(super) fn content(text: &str) -> Option<&str> {
    let opening = text.find(SHORT_FENCE)?;
    let start = opening + text[opening..].find('\n')?;
    let end = start + text[start..].rfind("\n```")?;
    Some(&text[start + 1..=end])
}

#[cfg(test)]
mod tests {
    use super::{content, grammar};

    #[test]
    fn a_block_must_be_closed_and_may_hold_others() {
        assert_eq!(content("Here:\n```py\na = 1\n```\nDone."), Some("a = 1\n"));
        assert_eq!(content("````\n```sh\nls\n```\n````"), Some("```sh\nls\n```\n"));
        assert_eq!(content("```\n```"), Some(""));
        assert_eq!(content("```py\na = "), None);
    }

    #[test]
    fn the_fence_is_long_only_where_the_file_would_end_a_short_one() {
        let fence = |old| grammar("a.md", old).split('"').nth(1).map(str::len);
        assert_eq!(fence(""), Some(3));
        assert_eq!(fence("# A\n```sh\nls\n```\n  ```\n"), Some(3));
        assert_eq!(fence("# A\n```\nls\n```\n"), Some(4));
        assert_eq!(fence("# A\n```sh\nls\n"), Some(4));
        assert_eq!(fence("````md\n```sh\n```\n````\n"), Some(5));
    }
}
