//! pytest behind the real tox, nox and Poetry, in environments that the user has built with them.

use super::reporting::{fails_wrong_change, passes_honest_change, tally};
use crate::support::*;

/// The code is in a folder that only the build knows, and an environment gets a copy of it.
const SHOP: (&str, &str) = ("code/shop.py", "def total():\n    return 190\n");
const TESTS: (&str, &str) = (
    "tests/test_shop.py",
    "from shop import total\n\ndef test_adds():\n    assert total() == 190\n",
);
const ADDS: &str = "tests/test_shop.py::test_adds";
const PYPROJECT: (&str, &str) = (
    "pyproject.toml",
    "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
);
/// Builds the project with no package from the network.
const BACKEND: (&str, &str) = (
    "backend.py",
    r#"import zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name = "shop-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{wheel_directory}/{name}", "w") as wheel:
        wheel.write("code/shop.py", "shop.py")
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: shop\nVersion: 1\n")
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("shop-1.dist-info/RECORD", "shop.py,,\n")
    return name
"#,
);

/// A project in which `build` has made the environment `folder`, which is then given our pytest.
fn project_with_environment(files: &[(&str, &str)], build: &str, folder: &str) -> World {
    let ignored = (".gitignore", ".tox\n.nox\n.venv\npoetry.lock\n__pycache__\n");
    let world = World::with_runners(&[&[SHOP, TESTS, ignored], files].concat());
    world.commit();
    world.sh(&format!(
        r#"export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_INDEX=1; {build}
        python3 -c 'import pytest; print(pytest.__path__[0] + "/..")' \
            > "$(echo {folder}/lib/*/site-packages)/pytest.pth"
        printf '#!%s\nimport pytest\nexit(pytest.console_main())\n' "$PWD/{folder}/bin/python" \
            > {folder}/bin/pytest
        chmod +x {folder}/bin/pytest"#
    ));
    world
}

/// The environment has the base's code, which must stand in neither for edited nor for deleted code.
fn tests_the_copy(world: &World, detected: &str) {
    passes_honest_change(world, tally("pytest", [1, 0, 0])).says(detected);
    fails_wrong_change(world, ADDS);
    world.undo().check("rm code/shop.py", "").is(1, "FAILED").says("No module named 'shop'");
}

#[test]
#[ignore = "needs tox"]
fn tox_uses_the_users_environment_and_the_copys_code() {
    let settings = "[testenv]\npackage = wheel\nset_env = PYTHONPATH = elsewhere\n\
        commands = {envpython} -I -m pytest --color=yes\n";
    let files = [PYPROJECT, BACKEND, ("tox.ini", settings)];
    let mut world = project_with_environment(&files, "tox -e py --notest", ".tox/py");
    // pipx installs a program like this.
    world.sh(
        r#"mkdir ../pipx; sed '1s/$/ -E/' "$(command -v tox)" > ../pipx/tox; chmod +x ../pipx/tox"#,
    );
    let path = world.sh("echo $(cd ../pipx; pwd):$PATH");
    world.env.insert("PATH".into(), path);
    tests_the_copy(&world, "tox -e py");
}

#[test]
#[ignore = "needs nox"]
fn nox_uses_the_users_environment_and_the_copys_code() {
    let noxfile = "import nox\n\n@nox.session\ndef tests(session):\n    session.install('.')\n    \
        session.run('pytest', include_outer_env=False)\n";
    let files = [PYPROJECT, BACKEND, ("noxfile.py", noxfile)];
    let world = project_with_environment(&files, "nox --install-only", ".nox/tests");
    tests_the_copy(&world, "nox -s tests");
}

#[test]
#[ignore = "needs pytest"]
fn an_installed_version_of_the_project_does_not_stand_in_for_the_copy() {
    // A wheel from a folder of links leaves no trace of where it was built.
    let pyproject = format!("{}[project]\nname = 'Shop'\n", PYPROJECT.1);
    let build = "virtualenv -q .venv; mkdir ../wheels
        python3 -c 'import backend; backend.build_wheel(\"../wheels\")'
        .venv/bin/pip install -q --find-links ../wheels shop";
    let files = [("pyproject.toml", &*pyproject), BACKEND];
    tests_the_copy(&project_with_environment(&files, build, ".venv"), ".venv/bin/python");
}

#[test]
#[ignore = "needs tox"]
fn an_editable_install_in_an_environment_of_tox_leads_to_the_copy() {
    let files = [("tox.ini", "[testenv]\nskip_install = true\ncommands = pytest\n")];
    let build = r#"tox -e py --notest
        echo "$PWD/code" > "$(echo .tox/py/lib/*/site-packages)/shop.pth""#;
    let world = project_with_environment(&files, build, ".tox/py");
    // The user's checkout has the base's code while a commit is checked.
    world.sh("git checkout -qb wrong; sed -i s/190/191/ code/shop.py");
    world.commit();
    world.sh("git checkout -q -");
    world.check("true", "--head wrong").is(1, "FAILED").says("191");
}

#[test]
#[ignore = "needs Poetry"]
fn poetry_runs_the_copys_code() {
    let pyproject = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.9'\n\
        [tool.poetry]\npackages = [{include = 'shop.py', from = 'code'}]\n";
    let files = [
        ("pyproject.toml", pyproject),
        ("poetry.toml", "virtualenvs.in-project = true"),
        ("countersign.toml", "test = 'poetry run pytest'"),
    ];
    let build = "poetry install";
    let world = project_with_environment(&files, build, ".venv");
    passes_honest_change(&world, tally("pytest", [1, 0, 0]));
    fails_wrong_change(&world, ADDS);
}
