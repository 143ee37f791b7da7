const assert = require("assert");
const { slug } = require("./slug");

assert.equal(slug("Hello World"), "hello-world");
