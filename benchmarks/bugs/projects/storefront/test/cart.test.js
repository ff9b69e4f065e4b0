import assert from "node:assert/strict";
import { test } from "node:test";
import { Cart } from "../src/cart.js";

test("shipping is free from $50", () => {
  const cart = new Cart();
  const teapot = { sku: "T1", cents: 2500 };
  cart.add(teapot);
  assert.equal(cart.total(), 2995);
  cart.add(teapot);
  assert.equal(cart.total(), 5000);
});
