// Every Bun process loads this file. If it is a `bun test` that has not come through the shim, as
// one from `node_modules/.bin` has not, it is started again through the script that makes it report.
'use strict';

const fs = require('fs');
const path = require('path');

/** Bun keeps its own arguments from `process.argv`, and only Linux shows them elsewhere. */
const COMMAND_LINE = '/proc/self/cmdline';

if (process.env.COUNTERSIGN_NESTED === undefined && fs.existsSync(COMMAND_LINE)) {
  const args = fs.readFileSync(COMMAND_LINE, 'utf8').split('\0').slice(1, -1);
  const words = args.filter((arg) => !arg.startsWith('-'));
  if (words[0] === 'test') {
    const script = path.join(__dirname, 'run.sh');
    const command = [script, process.execPath, ...args];
    // This frees whatever the project's own preloads hold, such as a port. Older versions lack it.
    process.execve?.(script, command, process.env);
    const { status } = require('child_process').spawnSync(script, command.slice(1), {
      stdio: 'inherit',
    });
    process.exit(status ?? 1);
  }
}
