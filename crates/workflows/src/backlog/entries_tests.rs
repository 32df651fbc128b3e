//! Tests of reading a backlog, with its prerequisites, and of ticking its entries.

use super::*;

/// Describes each entry of `backlog` in one line: its id, title, size and prerequisites.
fn check(backlog: &str) -> Vec<String> {
    let line = |entry: BacklogEntry| {
        format!(
            "{} {:?} {:?} {:?}{}",
            entry.id,
            entry.title,
            entry.lines,
            entry.needs,
            if entry.is_for_people { " locked" } else { "" }
        )
    };
    parse(backlog).into_iter().map(line).collect()
}

#[test]
fn entries_have_ids_sizes_and_prerequisites() {
    let backlog = "- [x] **B2 — Start.** Precondition for\n  everything below.\n\
        - [ ] **B7 — Trim the export script.**\n  `scripts/export.py`. ~40 lines, 1–2 files. Do **after** B9, and after UTF8.\n\
        - [ ] 🔒 **B8 — Change it.** Blocked on: b7, B2.\n\
        - [ ] Tidy the docs. ~10–1,200 lines. Blocked on: the vendor.\n  - [ ] Tidy the docs\n";
    assert_eq!(
        check(backlog),
        [
            r#"B2 "Start" None []"#,
            r#"B7 "Trim the export script" Some(40) ["B2", "B9"]"#,
            r#"B8 "Change it" None ["B2", "B7", "B2"] locked"#,
            r#"tidy-the-docs "Tidy the docs" Some(1200) ["B2", "the vendor"]"#,
            r#"tidy-the-docs-2 "Tidy the docs" None ["B2", "the vendor"]"#,
        ]
    );
}

#[test]
fn prerequisites_are_read_however_they_are_written_and_hold_for_subtasks() {
    let backlog = "- [ ] **B1—One.**\n- [ ] ⚠️ **B2 — Two.** After: #B1\n- [ ] B3 Fix it when it is blocked by a dialog\n\
        - [ ] B4 Four. After B1–B3.\n- [ ] 🔒 B5 Five. Blocked on: B1 and legal.\n  - [ ] B6 Six\n";
    let expected = [
        r#"B1 "One" None []"#,
        r#"B2 "Two" None ["B1"]"#,
        r#"B3 "Fix it when it is blocked by a dialog" None []"#,
        r#"B4 "Four" None ["B1", "B2", "B3"]"#,
        r#"B5 "Five" None ["B1", "legal"] locked"#,
        r#"B6 "Six" None ["B1", "legal"] locked"#,
    ];
    assert_eq!(check(backlog), expected);
    for words in ["Depends on", "It requires", "Needs:"] {
        assert_eq!(parse(&format!("- [ ] B1 One\n- [ ] B2 Two. {words} B1."))[1].needs, ["B1"]);
    }
    assert!(parse("- [ ] ~~B1 Dropped~~")[0].is_struck_out);
}

#[test]
fn other_bullets_code_and_comments_are_no_entries() {
    assert!(
        check("- plain\n\n```\n- [ ] code\n```\n\n<!--\n- [ ] hidden\n-->\n\n    - [ ] indented\n")
            .is_empty()
    );
}

#[test]
fn a_tick_changes_one_byte() {
    let backlog = "\u{feff}* [ ] 发票\r\n\r\n1.  [ ] Two [ ]\r\n    more\r\n";
    let entries = parse(backlog);
    assert_eq!(entries[1].text, "Two [ ]\n    more");
    assert_eq!(entries[1].ticked(backlog), backlog.replace("[ ] Two", "[x] Two"));
}

#[test]
fn in_any_text_a_tick_marks_its_own_entry_and_no_other() {
    let samples = [
        "- [ ] **B1 — One.** ~40 lines. After B2–B4.\n  - [x] B2 Two\n\n1. [ ] 🔒 Blocked on: B1\n",
        "> * [ ] ~~B3~~ Precondition for everything below\r\n>\r\n> ```\r\n> - [ ] B4\r\n",
    ];
    let words = ["- [ ] ", "[x]", "[", "]", "    ", "> ", "```", "<!--", "~", "B1", "after ", "*"];
    testkit::check(400, testkit::mangled(&samples, &words), |text| {
        let entries = parse(&text);
        let ids: BTreeSet<_> = entries.iter().map(|entry| entry.id.to_lowercase()).collect();
        assert_eq!(ids.len(), entries.len());
        let open = entries.iter().filter(|entry| !entry.is_done);
        for chosen in open.take(5) {
            let expected =
                entries.iter().map(|entry| (&entry.id, entry.is_done || entry.id == chosen.id));
            let ticked = parse(&chosen.ticked(&text));
            assert!(ticked.iter().map(|entry| (&entry.id, entry.is_done)).eq(expected));
        }
    });
}
