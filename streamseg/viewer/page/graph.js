const [WIDTH, HEIGHT, COLUMN, ROW, HEADROOM] = [112, 38, 128, 50, 36];

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

/** Nodes come upstream first. Each stands one column right of its furthest input. Late links are dashed. */
export function drawGraph(svg, nodes, isRunning) {
  const places = new Map();
  const filled = [];
  const [links, boxes] = [[], []];
  for (const node of nodes) {
    const inputs = node.inputs.map((name) => places.get(name));
    const column = Math.max(-1, ...inputs.map((input) => input.column)) + 1;
    const row = filled[column] ?? 0;
    filled[column] = row + 1;
    const [x, y] = [1 + column * COLUMN, HEADROOM + row * ROW];
    places.set(node.name, { column, x, y });
    for (const from of inputs) {
      const [start, end] = [from.x + WIDTH / 2, x + WIDTH / 2];
      const arcs = column - from.column > 1 && !row;
      const d = arcs
        ? `M${start} ${from.y}Q${(start + end) / 2} ${y - 9 * (column - from.column) - 6} ${end} ${y}`
        : `M${from.x + WIDTH} ${from.y + HEIGHT / 2}Q${from.x + WIDTH} ${y + HEIGHT / 2} ${x} ${y + HEIGHT / 2}`;
      links.push(shape("path", { d }));
    }
    const numbers = `${node.rate.toFixed(0)}/s · ${node.ms.toFixed(1)} ms${node.restarts ? ` ↻${node.restarts}` : ""}`;
    boxes.push(
      shape("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 4 }),
      shape("text", { x: x + WIDTH / 2, y: y + 16 }, node.name.split(".").at(-1)),
      shape("text", { x: x + WIDTH / 2, y: y + 31, class: "numbers" }, isRunning ? numbers : ""),
    );
  }
  for (const node of nodes) {
    const to = places.get(node.name);
    for (const from of node.late_inputs.map((name) => places.get(name))) {
      // From underside to underside, since it may lead backwards.
      const [start, end, dip] = [from.x + WIDTH / 2, to.x + WIDTH / 2, Math.max(from.y, to.y) + ROW];
      const d = `M${start} ${from.y + HEIGHT}C${start} ${dip} ${end} ${dip} ${end} ${to.y + HEIGHT}`;
      links.push(shape("path", { d, "stroke-dasharray": "4 3" }));
    }
  }
  svg.setAttribute("viewBox", `0 0 ${Math.max(8, filled.length) * COLUMN} ${HEADROOM + Math.max(...filled) * ROW}`);
  svg.replaceChildren(...links, ...boxes);
}
