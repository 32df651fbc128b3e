use super::*;
use crate::change::SourceChange;
use crate::languages::LANGUAGES;

fn all_code_lines(path: &str, text: &str) -> Option<Vec<CodeLine>> {
    let change = SourceChange::of_texts(&[(path, "", text)]);
    change.edits[0].code_lines(&(1..=text.lines().count() as u32).collect())
}

/// Checks that the lines which can be run are those that start with `>`.
#[track_caller]
fn check(path: &str, marked: &str) {
    let text: String =
        marked.lines().map(|line| format!("{}\n", line.get(2..).unwrap_or(""))).collect();
    let lines = all_code_lines(path, &text).unwrap();
    let mut found = String::new();
    for (line, number) in text.lines().zip(1..) {
        let mark = if lines.iter().any(|code| code.number == number) { '>' } else { ' ' };
        found += format!("{mark} {line}").trim_end();
        found += "\n";
    }
    assert!(found == marked, "{found}");
}

/// The text with all its probes, each as `@`, without the definitions at its end.
fn probed(path: &str, text: &str) -> String {
    let target = ProbeTarget { name: "P".into(), prefix: "/ran.".into(), loaded: "/on".into() };
    let lines = all_code_lines(path, text).unwrap();
    let probed = with_probes(path.as_ref(), text, &lines, &target).unwrap();
    let own_lines: Vec<&str> = probed.lines().take(text.lines().count()).collect();
    regex!(r"P(\.ran)?\([^)]*\);").replace_all(&own_lines.join("\n"), "@").into_owned()
}

#[test]
fn every_declared_name_is_in_a_grammar_of_its_language() {
    for language in LANGUAGES {
        let Some(rules) = rules(language.facts().family) else { continue };
        let parsers: Vec<_> =
            language.grammar().dialects.iter().map(|one| (one.parser)()).collect();
        for kind in rules.declared.kinds {
            let is_known = parsers.iter().any(|one| one.id_for_node_kind(kind.name(), true) != 0);
            assert!(is_known, "{kind:?}");
        }
        for field in rules.declared.fields {
            let is_known = parsers.iter().any(|one| one.field_id_for_name(field.name()).is_some());
            assert!(is_known, "{field:?}");
        }
    }
}

#[test]
fn python_has_no_code_in_docstrings_types_and_bare_clauses() {
    check(
        "a.py",
        r#"
  """A module."""
> if TYPE_CHECKING:
      import os
> @cache
> def total(
>     items,
  ):
      global count  # Shared.
      size: int
      try:
>         return sum(
>             """a
              b""",
          )
>     except KeyError:
          ...
      finally:
>         pass
"#,
    );
}

#[test]
fn typescript_has_no_code_in_types_imports_and_the_heads_of_functions() {
    check(
        "a.ts",
        "
  import { a } from './a';
  export { b } from './b';
  export interface Cart {
    size: number;
  }
> export const limit = 3;
  export function total(
    cart: Cart,
  ): number {
    let sum: number;
    try {
>     cart.each(
        (item) => {
>         sum += item;
        },
      );
    } catch (error) {
>     return 0;
    }
>   if (sum) {
    } else {
    }
  }
",
    );
}

#[test]
fn rust_has_no_code_in_items_and_inline_tests() {
    check(
        "a.rs",
        "
  const LIMIT: u32 = 3;
> fn total(size: u32) -> u32 {
      use std::cmp::max;
>     match size {
>         0 => 1,
>         _ => {
>             max(size, LIMIT)
          }
      }
  }
  #[cfg(test)]
  mod tests {
      fn helper() { total(1); }
  }
",
    );
}

#[test]
fn go_and_java_have_code_only_in_functions() {
    check(
        "a.go",
        "
  package a
  var limit = 3
> func total(size int) int {
>     switch size {
>     case 1:
      default:
>         return 2
      }
  }
",
    );
    check(
        "A.java",
        "
  class A extends B {
    int limit = 3;
    A() {
      super(1);
>     if (limit > 1)
>       limit = 1;
      else {
>       limit = 2;
      }
    }
  }
",
    );
}

#[test]
fn a_line_has_the_statement_of_its_first_word() {
    let lines = all_code_lines("a.py", "if (a and\n    b): c(\n    d)\n").unwrap();
    let statements: Vec<_> = lines.iter().map(|line| line.statement).collect();
    assert_eq!(statements, [(1, 2), (1, 2), (2, 3)]);
    assert_eq!(lines[1].columns, [4, 8]);
}

#[test]
fn nothing_is_said_of_another_language_or_of_lines_that_cannot_be_parsed() {
    assert_eq!(all_code_lines("a.rb", "puts 1\n"), None);
    assert_eq!(all_code_lines("a.js", "const a = ) 1 ( ;\n"), None);
}

#[test]
fn the_probes_of_go_keep_each_label_and_else_with_its_statement() {
    let text = "package a\nfunc f() { if a { b() } else if c { d() }\nL: for { break L }\nM: e()\nswitch { case a: } }";
    let expected = "package a; import PSystem \"syscall\"\nfunc f() {@ @if a { @b() } else {@if c { @d() }}\n@L: for {@ @break L }\nM: @e()\n@switch { case a:@ } }";
    assert_eq!(probed("a.go", text), expected);
}

#[test]
fn the_probes_of_java_add_braces_and_keep_the_value_of_a_switch() {
    let text = "class A { int f() { if (a) b(); else c();\nswitch (a) { case 1 -> b(); }\nreturn switch (a) { case 1 -> 2; default -> throw e; }; } }";
    let expected = "class A { int f() { @if (a) {@b();} else {@c();}\n@switch (a) { case 1 -> {@b();} }\n@return switch (a) { case 1 -> {@yield 2;} default -> {@throw e;} }; } }";
    assert_eq!(probed("A.java", text), expected);
}
