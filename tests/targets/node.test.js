// Runs the two modules that `.ci/targets` has put into the folder `MODULES`.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { test } = require("node:test");
const { setTimeout: later } = require("node:timers/promises");

let lastPanic;
globalThis.onPanic = (message) => (lastPanic = message);
const wasm = require(`${process.env.MODULES}/on_wasm.js`);

test("a library without std needs no imports, and runs", async () => {
  const bytes = fs.readFileSync(`${process.env.MODULES}/on_no_std.wasm`);
  const { exports } = (await WebAssembly.instantiate(bytes)).instance;
  assert.equal(exports.run_macros(), 1);
  assert.equal(exports.count_cleanups(), 2);
  assert.equal(exports.sum_up_to(50000), 1250025000);
});

test("the interpreter prints what it does natively", () => {
  const expected = fs.readFileSync(`${__dirname}/../runtime/examples/interpreter.out`, "utf8");
  assert.equal(wasm.interpret(), expected);
});

test("a delay leaves the event loop free", async () => {
  const sleeping = wasm.sleep(200);
  assert.equal(await Promise.race([sleeping, later(1, "host")]), "host");
  assert.ok((await sleeping) >= 200);
});

test("a scope waits for children that borrow", async () => {
  assert.equal(await wasm.children_in_order_of_delay(), "abc");
});

test("a cancelled sleeper cleans up, and leaves no timer set", async () => {
  const timers = () => process.getActiveResourcesInfo().filter((it) => it === "Timeout").length;
  const before = timers();
  assert.equal(await wasm.cancel_a_sleeper(), "cleaned");
  assert.equal(timers(), before);
});

test("a coroutine that keeps yielding starves no timer", async () => {
  assert.equal(await wasm.time_out_a_busy_loop(), true);
});

test("a promise can be awaited, and timed out", async () => {
  assert.equal(await wasm.await_within(later(2, "kept"), 60000), "kept");
  assert.equal(await wasm.await_within(new Promise(() => {}), 2), "timed out");
});

test("a suspending async fn can be a promise", async () => {
  assert.equal(await wasm.as_a_future(), 42);
});

test("a tick loop and a test have clocks of their own", () => {
  assert.equal(wasm.frames_until_an_hour_has_passed(), 60);
  assert.equal(wasm.virtual_seconds(), 3600);
});

// A panic leaves the module unusable, so this comes last.
test("run_blocking panics where it would have to block", () => {
  assert.throws(() => wasm.block(), WebAssembly.RuntimeError);
  assert.match(lastPanic, /cannot block/);
});
