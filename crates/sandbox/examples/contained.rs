//! Starts `true` as often as its argument says, contained as a gate is. `scripts/benchmark` times it.

use std::env;

use countersign_sandbox::{Host, Policy, Sandbox};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (times, here) = (env::args().nth(1).ok_or("how often?")?.parse()?, env::current_dir()?);
    let [keys, work, tree] = ["keys", "work", "work/tree"].map(|name| here.join(name));
    [&keys, &tree].into_iter().try_for_each(std::fs::create_dir_all)?;
    let mut host = Host::new(env::vars_os(), vec![keys], &[], |_| false);
    host.hide(work.clone());
    let sandbox = Sandbox::detect(&host)?;
    for _ in 0..times {
        let policy = Policy { write: vec![tree.clone()], ..Policy::default() };
        let process = host.contained(sandbox, policy, &host.find("true", &tree)?, &tree, &work)?;
        process.merge_streams().run()?.succeeded().then_some(()).ok_or("`true` failed")?;
    }
    Ok(())
}
