import assert from "node:assert/strict";
import { test } from "node:test";
import { Courier } from "../src/courier.js";

test("delivers to matching subscribers", async () => {
  const courier = new Courier(async () => {});
  courier.subscribe("order.*", "https://a.example");
  courier.subscribe("user.created", "https://b.example");
  const report = await courier.publish({ topic: "order.paid" });
  assert.deepEqual(report, { delivered: ["https://a.example"], failed: [] });
});

test("gives up after the retries", async () => {
  let calls = 0;
  const courier = new Courier(() => {
    calls++;
    throw new Error("503");
  });
  courier.subscribe("order.paid", "https://a.example", { retries: 2, delayMs: 1 });
  assert.deepEqual((await courier.publish({ topic: "order.paid" })).failed, ["https://a.example"]);
  assert.equal(calls, 3);
});
