//! Numbers the lines of git's diff, and puts each finding under the line that it is about.

use countersign_core::text::shorten;

use super::Tone;

/// Past this many lines, a report shows only the files that have findings.
const MAX_LINES: usize = 6000;
const MAX_LINE_BYTES: usize = 1000;

/// A finding, as far as a diff needs to know it.
#[derive(Clone)]
pub(crate) struct Remark {
    pub(crate) tone: Tone,
    pub(crate) path: String,
    pub(crate) line: Option<u32>,
    pub(crate) text: String,
}

pub(crate) struct FileDiff {
    pub(crate) path: String,
    /// Those that are about no line that is shown.
    pub(crate) remarks: Vec<Remark>,
    pub(crate) lines: Vec<Line>,
    pub(crate) left_out: usize,
}

pub(crate) struct Line {
    /// On the base, and after the change.
    pub(crate) numbers: [Option<u32>; 2],
    /// With its sign.
    pub(crate) text: String,
    pub(crate) remarks: Vec<Remark>,
}

/// The file of `files` that a `diff --git` line ends with. Git quotes an unusual name.
fn named(header: &str, files: &[String]) -> String {
    let plain = |text: &str| text.replace(['\\', '"'], "");
    let escaped = |name: &str| -> String {
        let byte =
            |it: u8| if it.is_ascii() { it.escape_ascii().to_string() } else { format!("{it:o}") };
        plain(&name.bytes().map(byte).collect::<String>())
    };
    let header = plain(header.trim_start_matches("diff --git "));
    let is_it = |name: &&String| {
        [plain(name), escaped(name)].iter().any(|it| header.ends_with(&format!(" b/{it}")))
    };
    files.iter().filter(is_it).max_by_key(|name| name.len()).cloned().unwrap_or(header)
}

pub(crate) fn annotated(diff: &str, files: &[String], remarks: &[Remark]) -> Vec<FileDiff> {
    let (mut all, mut next, mut shown) = (Vec::<FileDiff>::new(), None::<[u32; 2]>, 0);
    for text in diff.lines() {
        if text.starts_with("diff --git ") {
            // The files come in order, so the search is short.
            let near = &files
                [all.len().saturating_sub(50).min(files.len())..(all.len() + 50).min(files.len())];
            let path = named(text, near);
            let remarks = remarks.iter().filter(|it| it.path == path).cloned().collect();
            all.push(FileDiff { path, remarks, lines: Vec::new(), left_out: 0 });
            next = None;
            continue;
        }
        let Some(file) = all.last_mut() else { continue };
        let start = |sign| {
            text.split(' ')
                .find_map(|it| it.strip_prefix(sign)?.split(',').next()?.parse::<u32>().ok())
        };
        let numbers = match (text.chars().next(), &mut next) {
            (Some('@'), next) => {
                *next = start('-').zip(start('+')).map(<[u32; 2]>::from);
                [None; 2]
            }
            (Some(sign @ (' ' | '-' | '+')), Some([old, new])) => {
                let take = |number: &mut u32, counts: bool| {
                    counts.then(|| std::mem::replace(number, number.saturating_add(1)))
                };
                [take(old, sign != '+'), take(new, sign != '-')]
            }
            _ if ["index ", "--- ", "+++ "].iter().any(|start| text.starts_with(start)) => continue,
            _ => [None; 2],
        };
        if (shown >= MAX_LINES && file.remarks.is_empty())
            || file.lines.len() >= MAX_LINES
            || file.left_out > 0
        {
            file.left_out += 1;
        } else {
            file.lines.push(Line {
                numbers,
                text: shorten(text, MAX_LINE_BYTES),
                remarks: Vec::new(),
            });
            shown += 1;
        }
    }
    all.iter_mut().for_each(FileDiff::place_remarks);
    all
}

impl FileDiff {
    /// Under the new line of that number, or else under the one that was removed.
    fn place_remarks(&mut self) {
        for remark in std::mem::take(&mut self.remarks) {
            let changed = |side: usize| {
                self.lines.iter().position(|it| {
                    it.numbers[side] == remark.line && it.numbers[1 - side].is_none()
                })
            };
            let any = || self.lines.iter().position(|it| it.numbers[1] == remark.line);
            match remark.line.and_then(|_| changed(1).or_else(|| changed(0)).or_else(any)) {
                Some(at) => self.lines[at].remarks.push(remark),
                None => self.remarks.push(remark),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_comes_under_its_line() {
        let diff = "diff --git \"a/caf\\303\\251 \\\"x\\\"\" \"b/caf\\303\\251 \\\"x\\\"\"\nindex 1..2\n--- a\n+++ b\n\
            @@ -7,3 +7,2 @@ f(-1)\n same\n--- gone\n-old\n+++ new\n";
        let remark =
            |line| Remark {
                tone: Tone::Bad, path: "café \"x\"".into(), line, text: String::new()
            };
        let files = annotated(
            diff,
            &["café \"x\"".into()],
            &[remark(Some(8)), remark(Some(9)), remark(Some(70)), remark(None)],
        );
        let lines: Vec<_> =
            files[0].lines.iter().skip(1).map(|it| (it.numbers, it.remarks.len())).collect();
        assert_eq!(
            lines,
            [
                ([Some(7), Some(7)], 0),
                ([Some(8), None], 0),
                ([Some(9), None], 1),
                ([None, Some(8)], 1)
            ]
        );
        assert_eq!(files[0].remarks.len(), 2);
    }
}
