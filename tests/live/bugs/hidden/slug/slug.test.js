const assert = require("assert");
const { slug } = require("./slug");

assert.equal(slug("  One  TWO three "), "one-two-three");
assert.equal(slug("x"), "x");
