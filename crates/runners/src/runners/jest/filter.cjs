// The module for Jest's `--filter` option, which keeps the files that Countersign has selected.
'use strict';

const { selectedFiles } = require('../../loaders/node/session.cjs');

/** @param {string[]} paths */
function filter(paths) {
  const kept = paths.filter((file) => selectedFiles?.includes(file));
  const takesPaths = Number(process.env.COUNTERSIGN_JEST) >= 30;
  return { filtered: takesPaths ? kept : kept.map((test) => ({ test })) };
}

module.exports = filter;
