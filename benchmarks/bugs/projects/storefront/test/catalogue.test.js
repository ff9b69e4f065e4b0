import assert from "node:assert/strict";
import { test } from "node:test";
import { Catalogue } from "../src/catalogue.js";

const catalogue = () =>
  new Catalogue([
    { name: "Teapot", cents: 2400, tags: ["kitchen"] },
    { name: "Apron", cents: 1800, tags: ["kitchen", "linen"] },
    { name: "Candle", cents: 900, tags: [] },
  ]);
const names = (products) => products.map((product) => product.name);

test("searches names and tags", () => {
  assert.deepEqual(names(catalogue().search("q=KITCHEN").items), ["Apron", "Teapot"]);
});

test("links to the next page", () => {
  assert.equal(catalogue().search("size=1").next, "/search?q=&sort=name&page=2&size=1");
});

test("lists the cheapest products", () => {
  assert.deepEqual(names(catalogue().cheapest(2)), ["Candle", "Apron"]);
});
