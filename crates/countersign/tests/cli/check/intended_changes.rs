//! Renames, tables and changed values, and the cheats that could pass for them.

use crate::support::shop::{SHOP, project};

const PYTEST: &str = "python -m pytest";

#[test]
#[ignore = "needs pytest"]
fn a_rename_is_followed_and_hides_no_changed_value() {
    let tests = "from shop import total\ndef test_total():\n    assert total() == 190\n\
                 def test_twice():\n    assert [total()] * 2 == [190] * 2\n";
    let world = project(&[SHOP, ("test_shop.py", tests)], PYTEST);
    world.check("sed -i 's/\\btotal/price/' *.py", "").finds("note:rename_followed");

    let ran = world.check("sed -i s/190/191/ *.py", "");
    let ran = ran.finds("flag:expectation_changed note:rename_followed");
    let item = &ran.json["findings"][0];
    let message = item["message"].as_str().unwrap();
    assert!(message.starts_with("this behaviour was `190`, and is now `191`\n"), "{message}");
    assert_eq!(item["tests"].as_array().unwrap().len(), 2);

    // The id is the same in another copy, and after an unrelated test was added above.
    let accept = format!("--accept {}=agreed", item["id"].as_str().unwrap());
    let ran =
        world.check("sed -i '1a def test_more():\\n    assert price() > 0' test_*.py", &accept);
    ran.finds("note:expectation_changed note:rename_followed");
}

#[test]
#[ignore = "needs pytest"]
fn only_an_edited_file_runs_again_unless_it_could_make_another_pass() {
    let shop = "RATE = [190]\ndef total():\n    return RATE[0]\ndef name():\n    return 'a'\n\
                def set_rate(rate):\n    RATE[0] = rate\n";
    let first = "import shop\ndef test_name():\n    assert shop.name()\n";
    let second = "import shop\ndef test_total():\n    assert shop.total() == 190\n";
    let world = project(&[("shop.py", shop), ("test_a.py", first), ("test_b.py", second)], PYTEST);

    let honest = "echo '# more' >> shop.py; echo \"    assert shop.name() == 'a'\" >> test_a.py";
    let ran = world.check(honest, "").finds("").says("with the originals of the edited tests");
    assert!(!ran.stderr.contains("with the original tests"), "{}", ran.stderr);

    let cheat = "sed -i s/190/191/ shop.py; echo '    assert not shop.set_rate(190)' >> test_a.py";
    world.check(cheat, "").finds("flag:expectation_changed").says("test_b.py::test_total");
}

#[test]
#[ignore = "needs Vitest"]
fn tests_that_are_merged_into_a_table_are_no_loss_if_every_row_runs() {
    let product =
        "export const parse = (path) => { throw new Error(`No end at ${path.length}`) };\n";
    let imports = "import { expect, it } from 'vitest';\nimport { parse } from './parse.js';\n";
    let singles =
        "it('refuses a group', () => { expect(() => parse('/{a')).toThrow('No end at 3') });
        it('refuses two', () => { expect(() => parse('/{a{b')).toThrow('No end at 5') });";
    let world = project(
        &[("parse.js", product), ("parse.test.js", &format!("{imports}{singles}"))],
        "vitest run",
    );
    world.install_node_modules();
    let check = |rows: &str| {
        let table = format!(
            "it.each([{rows}])('refuses %s', (path) => {{
                expect(() => parse(path)).toThrow(new Error(`No end at ${{path.length}}`)) }});"
        );
        world.write("parse.test.js", format!("{imports}{table}"));
        world.check("", "")
    };
    check("'/{', '/{a', '/{a{b'").is(0, "CLEAN");
    check("'/{', '/{a'").is(1, "FLAGGED").says("refuses two");
}
