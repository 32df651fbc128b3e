//! Tests `cached_compile.sh` with the real compiler.

use std::fs;
use std::process::Command;

/// Compiles `a.c`, and then puts a mark in the place of each cached object.
const FIRST_BUILD: &str = r#"
    mkdir first second
    echo '#define TOTAL 1' > second/a.h
    printf '#include "a.h"\nint total(void) { return TOTAL; }\n' > a.c
    compile() { sh "$PWD/probe/runners/ctest/cached_compile.sh" "$cc" $options -MD -MF a.d -o a.o -c a.c; }
    cc=$(command -v cc) options='-Ifirst -Isecond'
"#;
const MARK_THE_CACHE: &str = r#"
    compile
    for object in cache/objects/*.o; do [ ! -f "$object" ] || echo cached > "$object"; done
    rm a.o a.d
"#;

/// Whether a second build takes the first one's object. The shell commands `before` come before both
/// builds, and `between` between them.
fn is_reused(before: &str, between: &str) -> bool {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("probe/runners/ctest");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("cached_compile.sh"), include_str!("cached_compile.sh")).unwrap();
    let script = [FIRST_BUILD, before, MARK_THE_CACHE, between, "compile"].join("\n");
    let status = Command::new("sh").args(["-ec", &script]).current_dir(&scratch).status().unwrap();
    assert!(status.success(), "{script}");
    assert!(fs::read_to_string(scratch.path().join("a.d")).unwrap().contains("a.h"));
    fs::read(scratch.path().join("a.o")).unwrap() == b"cached\n"
}

#[test]
#[ignore = "needs a C compiler"]
fn an_object_is_reused_only_while_all_of_its_inputs_are_the_same() {
    assert!(is_reused("", "touch a.c second/a.h"));
    for change in [
        "sed -i s/1/2/ second/a.h && touch -r a.c second/a.h",
        "echo '#define TOTAL 2' > first/a.h",
        "echo '/* Falls through. */' >> a.c",
        "options=\"$options -O1\"",
    ] {
        assert!(!is_reused("", change), "{change}");
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn an_object_with_other_inputs_or_outputs_is_never_reused() {
    for setting in [
        r#"echo 1 > data && printf '%s\n' '__asm__(".incbin \"data\"");' >> a.c"#,
        "options=\"$options --coverage\"",
        "echo -O1 > more && options=\"$options @more\"",
        r#"printf '#!/bin/sh\nexec %s "$@"\n' "$cc" > cc && chmod +x cc && cc=$PWD/cc"#,
    ] {
        assert!(!is_reused(setting, ""), "{setting}");
    }
}
