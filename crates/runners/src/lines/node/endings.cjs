// Has a thread save its lines before it exits, and before Node.js kills or terminates it.
//
// A handler for SIGTERM would keep a busy process alive. So the one that kills first asks with a
// signal that is otherwise ignored, and waits a moment for the answer.
'use strict';

const { ChildProcess } = require('child_process');
const { BroadcastChannel, Worker, isMainThread, threadId } = require('worker_threads');
const { attempt, unsavedList } = require('./marks.cjs');

const SAVE_SIGNAL = 'SIGURG';
const WAIT_STEP_MILLIS = 2;
const MAX_WAIT_MILLIS = 2000;
const kill = process.kill.bind(process);

/** @type {(() => void) | undefined} */
let saveOwnLines;

/**
 * Calls `before` whenever the method `name` of `object` is called.
 * @param {any} object
 * @param {string} name
 * @param {(self: any, args: any[]) => void} before
 */
function precede(object, name, before) {
  if (typeof object[name] !== 'function') return;
  object[name] = new Proxy(object[name], {
    apply(method, self, args) {
      attempt(() => before(self, args));
      return Reflect.apply(method, self, args);
    },
  });
}

/**
 * Asks a thread to save its lines, if it has any, and waits until it has.
 * @param {{exists: () => boolean}} unsaved
 * @param {() => void} request
 */
function awaitSaved(unsaved, request) {
  if (!unsaved.exists()) return;
  request();
  const never = new Int32Array(new SharedArrayBuffer(4));
  for (let waited = 0; waited < MAX_WAIT_MILLIS && unsaved.exists(); waited += WAIT_STEP_MILLIS) {
    Atomics.wait(never, 0, 0, WAIT_STEP_MILLIS);
  }
}

/**
 * @param {number} pid
 * @param {unknown} signal
 */
function beforeSignal(pid, signal) {
  if (signal === 0) return;
  // The id of a group is that of its leader, with a minus.
  const leader = Math.abs(pid);
  if (leader === process.pid) saveOwnLines?.();
  else awaitSaved(unsavedList(leader, 0), () => kill(leader, SAVE_SIGNAL));
}

/** @param {number} id */
function beforeThreadEnds(id) {
  awaitSaved(unsavedList(process.pid, id), () => {
    const channel = new BroadcastChannel(`countersign-${id}`);
    channel.postMessage('save');
    channel.close();
  });
}

/** Has the processes and the threads that this thread ends save their lines first. */
function askBeforeEndingOthers() {
  precede(process, 'kill', (_, [pid, signal]) => beforeSignal(pid, signal));
  precede(ChildProcess.prototype, 'kill', (child, [signal]) => {
    if (child.exitCode === null && child.signalCode === null) beforeSignal(child.pid, signal);
  });
  precede(Worker.prototype, 'terminate', (worker) => beforeThreadEnds(worker.threadId));
  /** @type {number[]} */
  const threads = [];
  process.on('worker', (worker) => threads.push(worker.threadId));
  process.on('exit', () => attempt(() => threads.forEach(beforeThreadEnds)));
}

/**
 * Calls `save` when this thread is asked to, and after all of its `exit` listeners.
 * @param {() => void} save
 */
function saveBeforeEnd(save) {
  saveOwnLines = save;
  if (isMainThread) {
    process.on(SAVE_SIGNAL, save);
  } else {
    /** @type {any} */
    const channel = new BroadcastChannel(`countersign-${threadId}`);
    channel.onmessage = save;
    channel.unref();
  }
}

/** Libraries keep and later restore these two methods, so they are wrapped before any can. */
function watchOwnExit() {
  let hasSaved = false;
  const saveOnce = () => {
    if (!hasSaved) saveOwnLines?.();
    hasSaved = true;
  };
  precede(process, 'reallyExit', saveOnce);
  const value = new Proxy(process.emit, {
    apply(emit, self, args) {
      try {
        return Reflect.apply(emit, self, args);
      } finally {
        if (args[0] === 'exit' && self === process) saveOnce();
      }
    },
  });
  Object.defineProperty(process, 'emit', { value, writable: true, configurable: true });
}

module.exports = { precede, askBeforeEndingOthers, saveBeforeEnd, watchOwnExit };
