// The confusion matrix. A cell on the diagonal has only correct predictions, and any other only errors.

// The `maxGoals` most frequent goals get a row and a column each. The rest are pooled into one row.
function countConfusions(card, maxGoals) {
  const goals = card.goals.slice(0, maxGoals);
  const goalIndices = new Map(goals.map((goal, index) => [goal, index]));
  const pooledCount = card.goals.length - goals.length;
  const rows = pooledCount ? [...goals, `(${formatCount(pooledCount)} more)`] : goals;
  const columns = pooledCount ? [...goals, "(correct)"] : [...goals];
  const findOrAddColumn = (truth, prediction) => {
    if (goalIndices.has(prediction)) return goalIndices.get(prediction);
    if (prediction === truth) return goals.length;
    const label = prediction === null ? "(none)" : "(another)";
    if (!columns.includes(label, goals.length)) columns.push(label);
    return columns.lastIndexOf(label);
  };
  const cells = card.detail.confusion.map(([truth, prediction, count]) =>
    [goalIndices.get(truth) ?? goals.length, findOrAddColumn(truth, prediction), count]);
  const counts = rows.map(() => columns.map(() => 0));
  for (const [y, x, count] of cells) counts[y][x] += count;
  return { rows, columns, counts };
}

function buildConfusionChart(card, width) {
  const isNarrow = width < NARROW_WIDTH_PX;
  const { rows, columns, counts } = countConfusions(card, isNarrow ? 12 : 24);
  const fractions = counts.map((row) => row.map((count) => count / sumValues(row)));
  const rowLabels = abbreviateGoals(card, rows, width);
  const labelWidth = 6.5 * Math.max(...rowLabels.map((label) => label.length));
  const cellSize = Math.min(42, (width - labelWidth) / columns.length);
  const formatCell = (fraction) => (fraction >= 0.005 && cellSize >= 24 ? (100 * fraction).toFixed(0) : "");
  const heatmap = {
    type: "heatmap", z: fractions.map((row, y) => row.map((fraction, x) => (x === y ? fraction : -fraction))),
    zmin: -1, zmax: 1, xgap: 2, ygap: 2, showscale: false, hoverinfo: "text",
    colorscale: [[0, getColour("bad")], [0.45, "#fbe0c8"], [0.5, getColour("surface")], [0.55, "#d5e3f7"], [1, "#1c4fa3"]],
    text: fractions.map((row) => row.map(formatCell)), texttemplate: "%{text}", textfont: { size: 11 },
    hovertext: fractions.map((row, y) => row.map((fraction, x) => [
      `True: ${formatLabel(rows[y])}`,
      `Predicted: ${formatLabel(columns[x])}`,
      `${formatPercent(fraction)}, ${formatCount(counts[y][x])} actions`,
    ].join("<br>"))),
  };
  return [[heatmap], {
    height: 140 + rows.length * Math.max(cellSize, 18),
    xaxis: buildAxis("Predicted", { ...buildTicks(abbreviateGoals(card, columns, width)), tickangle: cellSize < 24 ? -90 : -40 }),
    yaxis: buildAxis("", { ...buildTicks(rowLabels), autorange: "reversed" }),
  }];
}
