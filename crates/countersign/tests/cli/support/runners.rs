//! Worlds in which the real test runners can be found.

use std::path::Path;

use super::{World, needed};

/// A runner that speaks TAP. Each file in `tests` is a test, and its exit code 3 is a skip.
const TAP: &str = r#"set -- tests/*.sh; echo "1..$#"; status=0
for test; do
  sh "$test"
  case $? in
    0) echo "ok - $test" ;;
    3) echo "ok - $test # SKIP" ;;
    *) echo "not ok - $test"; status=1 ;;
  esac
done
exit $status
"#;

impl World {
    /// A project whose two tests need only a shell. They pass if `total` is 190.
    pub(crate) fn with_tap(total: u32) -> Self {
        let world = Self::without_git();
        world.write("check.sh", TAP);
        world.write("total.txt", format!("{total}\n"));
        world.write("tests/total.sh", "grep -qx 190 total.txt\n");
        world.write("tests/exists.sh", "test -e total.txt\n");
        world.git("init -q -b main");
        world.commit();
        world
    }

    /// A repository that holds `files` and has no commit yet.
    pub(crate) fn with_runners(files: &[(&str, &str)]) -> Self {
        let mut world = Self::without_git();
        world.sh("rm *; git init -q -b main");
        world
            .env
            .insert("PATH".into(), format!("{}:/usr/bin:/bin", needed("COUNTERSIGN_TEST_RUNNERS")));
        world
            .env
            .extend(std::env::var("RUSTUP_HOME").ok().map(|home| ("RUSTUP_HOME".into(), home)));
        files.iter().for_each(|(name, text)| drop(world.write(name, text)));
        world
    }

    /// Gives the project Jest, Vitest and Turborepo, in a `node_modules` of its own.
    pub(crate) fn install_node_modules(&self) {
        let installed = needed("COUNTERSIGN_TEST_NODE_MODULES");
        self.sh(&format!(
            "mkdir node_modules; ln -s '{installed}'/* '{installed}/.bin' node_modules
            echo node_modules >> .git/info/exclude"
        ));
    }

    /// Spares each copy the compiling of Go's standard library, and of npm, Jest and Vitest, and
    /// has the compilers do less. All tests share the caches, whose entries are found by their contents.
    pub(crate) fn speed_up_runners(&mut self) {
        let caches = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runner-caches");
        std::fs::create_dir_all(&caches).unwrap();
        let variables = [
            ("GOCACHE", caches.join("go").display().to_string()),
            ("NODE_COMPILE_CACHE", caches.join("node").display().to_string()),
            ("GOGC", "800".into()),
            ("CARGO_INCREMENTAL", "0".into()),
            ("CARGO_PROFILE_DEV_DEBUG", "false".into()),
        ];
        let names = variables.each_ref().map(|(name, _)| *name);
        self.env.extend(variables.map(|(name, value)| (name.into(), value)));
        self.write(
            self.path("state/config.toml"),
            format!("[sandbox]\nenv = {names:?}\nwrite = [{caches:?}]"),
        );
    }
}
