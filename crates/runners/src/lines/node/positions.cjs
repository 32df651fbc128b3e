// Finds the changed files in the scripts that V8 runs, as they are or through a source map.
'use strict';

const { SourceMap } = require('module');
const path = require('path');
const { fileURLToPath } = require('url');
const { files, attempt, mark, noteUnmapped, readText } = require('./marks.cjs');

/** @typedef {import('./marks.cjs').WatchedFile} WatchedFile */
/** @typedef {Map<number, number[]>} Offsets where the words of each changed line are in a script */

/** What Jest before version 30, and Vitest, put before the first line that a source map counts. */
const WRAPPER =
  /^(\(\{"Object\.<anonymous>":function\([^)]*\)\{|'use strict';async ?\([^)]*\) ?=> ?\{\{)/;
/** Tests that use one of these packages may run the project's code in a browser. */
const BROWSER_DRIVER =
  /\/node_modules\/(@vitest\/browser[^/]*|playwright-core|puppeteer-core|karma|cypress|selenium-webdriver|webdriverio)\//;

/** @param {string} url a script's or a source's name */
function toPath(url) {
  if (url.startsWith('file:')) return attempt(() => fileURLToPath(url)) ?? '';
  return url.replace(/\?[^/]*$/, '');
}

/** @param {string} source */
function mapUrl(source) {
  const start = source.lastIndexOf('//# sourceMappingURL=');
  return start < 0 ? undefined : /=(\S*)/.exec(source.slice(start))?.[1];
}

/**
 * A script's source map, in which each source is the changed file's path if it names one.
 * @param {string} script
 * @param {string | undefined} url
 */
function readMap(script, url) {
  if (!url) return undefined;
  const isInline = url.startsWith('data:');
  const place = isInline ? script : path.resolve(path.dirname(script), toPath(url));
  const data = url.slice(url.indexOf(',') + 1);
  const text = isInline ? Buffer.from(data, 'base64').toString() : readText(place);
  const map = attempt(() => JSON.parse(text ?? ''));
  if (!Array.isArray(map?.sources)) return undefined;
  const folder = path.resolve(path.dirname(place), toPath(map.sourceRoot ?? ''));
  map.sources = map.sources.map((/** @type {string | null} */ name, /** @type {number} */ at) => {
    const source = path.resolve(folder, toPath(name ?? ''));
    const namesakes = files.filter((file) => path.basename(file.path) === path.basename(source));
    // A bundler may give a source a name that is no path.
    const hasText = (/** @type {WatchedFile} */ file) => file.text === map.sourcesContent?.[at];
    return (namesakes.find((file) => file.path === source) ?? namesakes.find(hasText))?.path ?? '';
  });
  return map;
}

/**
 * The changed files whose code is in a script: the script itself, or what it was built from.
 * @param {string} script
 * @param {string | undefined} ownMapUrl
 * @returns {WatchedFile[]}
 */
function filesIn(script, ownMapUrl) {
  if (!path.isAbsolute(script)) return [];
  const namesakes = files.filter((file) => path.basename(file.path) === path.basename(script));
  const same =
    namesakes.find((file) => file.path === script) ??
    namesakes.find((file) => file.text === readText(script));
  if (same) return [same];
  if (script.includes('/node_modules/')) {
    if (BROWSER_DRIVER.test(script)) mark('javascript.hidden');
    return [];
  }
  const text = readText(script);
  const map = readMap(script, text === undefined ? ownMapUrl : mapUrl(text));
  if (!map && text !== undefined && /\.[cm]?js$/.test(script)) noteUnmapped(script);
  return files.filter((file) => map?.sources.includes(file.path));
}

/** @param {string} text */
function lineStarts(text) {
  const starts = [0];
  for (let end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', end + 1)) {
    starts.push(end + 1);
  }
  return starts;
}

/**
 * The offsets in a script that has the file's own text, perhaps with blanks for its types.
 * @param {WatchedFile} file
 * @param {string} source
 * @returns {Offsets | undefined}
 */
function plainOffsets(file, source) {
  const { text } = file;
  let shift = source.indexOf(text);
  if (shift < 0) {
    // A shebang becomes a comment, and a type's brackets and semicolons can move or be added.
    const keeps = (/** @type {RegExpExecArray} */ word) => {
      const there = source.slice(word.index, word.index + word[0].length);
      return there === word[0] || !/\w/.test(there);
    };
    if (source.length < text.trimEnd().length || ![...text.matchAll(/\w+/g)].every(keeps)) return;
    shift = 0;
  }
  const starts = lineStarts(text);
  /** @type {Offsets} */
  const offsets = new Map();
  for (const [line, columns] of file.lines) {
    offsets.set(
      line,
      columns.map((column) => shift + starts[line - 1] + column),
    );
  }
  return offsets;
}

/**
 * The offsets in a script that a compiler has written. A line that it has dropped has none.
 * @param {WatchedFile} file
 * @param {string} source
 * @param {any} payload the script's source map
 */
function mappedOffsets(file, source, payload) {
  const map = new SourceMap(payload);
  const starts = lineStarts(source);
  starts[0] = WRAPPER.exec(source)?.[0].length ?? 0;
  /** @type {Offsets} */
  const offsets = new Map();
  starts.forEach((start, row) => {
    // A map can only be searched, so each line's entries are found from its end.
    /** @type {any} */
    let entry = map.findEntry(row, source.length);
    while (entry.generatedLine === row) {
      const line = entry.originalLine + 1;
      const columns = entry.originalSource === file.path ? file.lines.get(line) : undefined;
      const column = entry.originalColumn;
      if (columns && columns[0] <= column && column <= columns[columns.length - 1]) {
        offsets.set(line, [...(offsets.get(line) ?? []), start + entry.generatedColumn]);
      }
      if (entry.generatedColumn === 0) break;
      entry = map.findEntry(row, entry.generatedColumn - 1);
    }
  });
  return offsets;
}

/**
 * Where the changed lines of `file` are in a script, or `undefined` if that cannot be known.
 * @param {WatchedFile} file
 * @param {string} script
 * @param {string} source the text that V8 was given
 */
function findOffsets(file, script, source) {
  const plain = plainOffsets(file, source);
  if (plain) return plain;
  const map = readMap(script, mapUrl(source));
  return map?.sources.includes(file.path) ? mappedOffsets(file, source, map) : undefined;
}

module.exports = { toPath, filesIn, findOffsets };
