//! Splits a diff that is too long for one model call.

/// The start of the line with which a file's part of a diff begins.
pub(super) const FILE_START: &str = "diff --git ";
/// The start of the line with which a hunk begins.
pub(super) const HUNK_START: &str = "@@ ";

/// A stretch of a diff's text.
#[derive(Debug, Default)]
pub struct DiffPart<'a> {
    /// The `diff --git` line again if the part starts in the middle of a file, or else nothing.
    pub heading: &'a str,
    pub text: &'a str,
}

/// Splits `text`, given the offset and heading of each file and the offset of each hunk.
pub(super) fn split<'a>(
    text: &'a str,
    files: &[(usize, &'a str)],
    hunks: &[usize],
    limit: usize,
) -> Vec<DiffPart<'a>> {
    let file_offsets: Vec<usize> = files.iter().map(|(offset, _)| *offset).collect();
    let mut parts = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let rest = &text[start..];
        let longest = rest.floor_char_boundary(limit).max(rest.ceil_char_boundary(1));
        let mut end = start + longest;
        if end < text.len() {
            let cuts = [
                last_start(&file_offsets, FILE_START, end),
                last_start(hunks, HUNK_START, end),
                rest[..longest].rfind('\n').map(|newline| start + newline + 1),
            ];
            // A cut within the first quarter would waste most of a call.
            let earliest = start + longest / 4 + 1;
            end = cuts.into_iter().flatten().find(|cut| *cut >= earliest).unwrap_or(end);
        }
        let heading = match files[..file_offsets.partition_point(|offset| *offset <= start)].last()
        {
            Some((offset, heading)) if *offset < start => heading,
            _ => "",
        };
        parts.push(DiffPart { heading, text: &text[start..end] });
        start = end;
    }
    parts
}

/// The last of the sorted `offsets` at which `marker` still fits before `end`.
fn last_start(offsets: &[usize], marker: &str, end: usize) -> Option<usize> {
    offsets[..offsets.partition_point(|offset| offset + marker.len() <= end)].last().copied()
}
