// Knows the linters and type checkers that a run of a few tests can do without. Only one that
// writes nothing is left out, as the tests may need what a compiler or a formatter writes.
'use strict';

const { spawnSync } = require('child_process');

/** The packages whose programs only read the project, unless they are told to fix it. */
const LINTERS = [
  '@arethetypeswrong/cli',
  '@biomejs/biome',
  'cspell',
  'dtslint',
  'eslint',
  'jshint',
  'knip',
  'markdownlint-cli',
  'markdownlint-cli2',
  'oxlint',
  'prettier',
  'publint',
  'semistandard',
  'size-limit',
  'standard',
  'stylelint',
  'svelte-check',
  'ts-standard',
  'tsd',
  'tslint',
  'xo',
];
const COMPILERS = ['typescript', 'vue-tsc', '@typescript/native-preview'];
const WRITING_OPTION = /^(--(fix|write|apply|format|output|json|print|version)|-[wovf]$)/;
/** Without one of these, Prettier prints the formatted code, which a build may use. */
const PRETTIER_CHECKS = ['--check', '-c', '--list-different', '-l'];

/**
 * The name of the installed package that `script` is in.
 * @param {string} script
 */
function packageOf(script) {
  return /.*\/node_modules\/((@[^/]+\/)?[^/]+)\//.exec(script)?.[1] ?? '';
}

/**
 * Whether TypeScript's compiler writes no code for these arguments.
 * @param {string} script
 * @param {string[]} args
 */
function emitsNothing(script, args) {
  if (args.includes('--noEmit')) return args[args.indexOf('--noEmit') + 1] !== 'false';
  // A build also compiles the projects that this one refers to, each by its own settings.
  if (args.includes('--build') || args.includes('-b')) return false;
  const env = { ...process.env, COUNTERSIGN_NESTED: '1' };
  const shown = spawnSync(process.execPath, [script, ...args, '--showConfig'], { env });
  try {
    return JSON.parse(String(shown.stdout)).compilerOptions.noEmit === true;
  } catch {
    return false;
  }
}

/**
 * Whether the process with this main script only judges the project's files.
 * @param {string} script
 * @param {string[]} args
 */
function onlyLints(script, args) {
  const name = packageOf(script);
  if (args.some((arg) => WRITING_OPTION.test(arg))) return false;
  if (COMPILERS.includes(name)) return emitsNothing(script, args);
  if (name === 'prettier') return args.some((arg) => PRETTIER_CHECKS.includes(arg));
  return LINTERS.includes(name);
}

module.exports = { onlyLints };
