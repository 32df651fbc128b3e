// Calls a function with inputs that no test gave it, and reports each result. Each call is made
// twice, the second time without the variables that show that tests are running.
'use strict';

const { createHook } = require('async_hooks');
const { types } = require('util');
const vm = require('vm');
const { decode, describe, encode } = require('./values.cjs');

const MILLISECONDS_FOR_A_CALL = 500;
const MILLISECONDS_FOR_A_FUNCTION = 10000;
const MAX_TIMEOUTS = 4;
const MAX_ITEMS_OF_AN_ITERATOR = 1000;
// Tests replace the clock, so it is not looked up while they run.
const now = Date.now;

// Only a script can be stopped in the middle of a loop.
const script = new vm.Script('work()');
const context = vm.createContext({});

/**
 * @typedef {[string, unknown][]} Arguments each with its position, or `this`
 * @typedef {{ id: string, original: Function, owner: unknown, realm: typeof globalThis }} Target
 */

/**
 * @param {Target} target
 * @param {Arguments[]} calls
 * @param {(event: object) => void} emit
 */
function replay(target, calls, emit) {
  const deadline = now() + MILLISECONDS_FOR_A_FUNCTION;
  const { exit } = process;
  const exitInRealm = target.realm.process.exit;
  process.exit = target.realm.process.exit = (code) => {
    throw new Error(`exit ${code}`);
  };
  const { env } = target.realm.process;
  const runnerVariables = Object.fromEntries(
    Object.entries(env).filter(([name]) => /^(JEST_|VITEST|NODE_TEST_)/.test(name)),
  );
  /** @type {any[]} */
  const handles = [];
  const hook = createHook({
    init(_id, type, _trigger, resource) {
      if (type !== 'PROMISE') handles.push(resource);
    },
  }).enable();
  let timeouts = 0;
  for (const [index, args] of calls.entries()) {
    if (timeouts === MAX_TIMEOUTS || now() > deadline) break;
    /** @param {object[]} events */
    const report = ([first, second, third]) => {
      const event = areSame(first, second) ? 'result' : 'unsteady';
      emit({
        event,
        function: target.id,
        index,
        ...first,
        depends_on_runner: areSame(first, third),
      });
    };
    try {
      context.work = () => {
        const first = call(target, args);
        for (const name of Object.keys(runnerVariables)) delete env[name];
        const second = call(target, args);
        Object.assign(env, runnerVariables);
        return areSame(first, second) ? [first, second] : [first, second, call(target, args)];
      };
      const events = script.runInContext(context, { timeout: MILLISECONDS_FOR_A_CALL });
      if (events.some(types.isPromise)) Promise.all(events).then(report, () => {});
      else report(events);
    } catch (error) {
      if (/** @type {any} */ (error)?.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT') timeouts += 1;
    }
    Object.assign(env, runnerVariables);
  }
  hook.disable();
  // Nothing closes a timer or a server that a replayed call has started.
  for (const handle of handles) handle.unref?.();
  target.realm.process.exit = exitInRealm;
  process.exit = exit;
}

/** @type {(one: unknown, other: unknown) => boolean} */
const areSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/**
 * Makes one call, and returns the fields of its `result` event. It throws if the arguments cannot
 * be made, or the result cannot be written down.
 * @param {Target} target
 * @param {Arguments} args
 * @returns {object | Promise<object>}
 */
function call({ id, original, owner, realm }, args) {
  const values = args.map(([, form]) => decode(form, realm));
  const hasReceiver = args[0]?.[0] === 'this';
  const shown = `${id.slice(id.lastIndexOf('::') + 2)}(${values.map(describe).join(', ')})`;
  /** @param {any} error */
  const raised = (error) => ({
    call: shown,
    raised: String(error?.name),
    text: `throws ${describe(error)}`,
  });
  /** @param {unknown} result */
  const returned = (result) => {
    // What a function without a result does is to change its arguments.
    const before = JSON.stringify(args.map(([, form]) => form));
    if (result === undefined && JSON.stringify(encode(values)) !== before) {
      const text = `changes its arguments to ${values.map(describe).join(', ')}`;
      return { call: shown, value: encode(values), text };
    }
    return { call: shown, value: encode(result), text: `returns ${describe(result)}` };
  };

  let result;
  try {
    result = original.apply(hasReceiver ? values[0] : owner, values.slice(hasReceiver ? 1 : 0));
    if (types.isGeneratorObject(result)) result = firstItems(result);
  } catch (error) {
    return raised(error);
  }
  if (!types.isPromise(result)) return returned(result);
  const event = result.then(returned, raised);
  // Nothing may wait for it if the second call throws.
  event.catch(() => {});
  return event;
}

/** @param {Iterable<unknown>} generator */
function firstItems(generator) {
  const items = [];
  for (const item of generator) {
    if (items.push(item) === MAX_ITEMS_OF_AN_ITERATOR) break;
  }
  return items;
}

module.exports = { replay };
