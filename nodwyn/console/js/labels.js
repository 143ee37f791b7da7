// The words that the console shares with the terminal. The daemon serves them.

export const labels = {};

export const loadLabels = async (connection) =>
  Object.assign(labels, await connection.call("labels"));

export const fromDevice = ({ by }) => (labels.devices[by] ? `, from ${labels.devices[by]}` : "");
