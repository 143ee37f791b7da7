function slug(title) {
  const words = title.trim().split(/\s+/);
  return words.join("-");
}

module.exports = { slug };
