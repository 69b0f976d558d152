const COLOURS = { free: "#1f7a3a", blocked: "#ff5050", unknown: "#6b4a96", grid: "#9aa4b2" };
const MARGIN = 24;

/** The scan from above: the robot is at the bottom, and looks up the page. Without one it is blank. */
export function drawScan(canvas, scan) {
  const [pen, { width, height }] = [canvas.getContext("2d"), canvas];
  pen.reset();
  canvas.ariaLabel = "The scan from above: there is none";
  if (!scan) return;
  const hits = scan.ranges.filter(Number.isFinite);
  const nearest = hits.length ? `the nearest obstacle is at ${Math.min(...hits).toFixed(2)} m` : "no obstacle is in range";
  canvas.ariaLabel = `The scan from above: ${nearest}`;
  const scale = (height - 2 * MARGIN) / scan.range_max;
  const wedge = (colour, number, near, far) => {
    const from = -Math.PI / 2 - (scan.angle_min + (number + 0.6) * scan.angle_increment);
    const to = from + 1.2 * scan.angle_increment;
    pen.beginPath();
    pen.arc(0, 0, Math.max(far, near), from, to);
    pen.arc(0, 0, near, to, from, true);
    pen.fillStyle = colour;
    pen.fill();
  };
  pen.translate(width / 2, height - MARGIN);
  for (const [number, range] of scan.ranges.entries()) {
    const [near, far] = [scan.range_min, Number.isFinite(range) ? range : scan.range_max].map((metres) => metres * scale);
    wedge(range === null ? COLOURS.unknown : COLOURS.free, number, near, far);
    if (Number.isFinite(range)) wedge(COLOURS.blocked, number, far, far + 8);
  }
  Object.assign(pen, { strokeStyle: COLOURS.grid, fillStyle: "#fff", font: "24px system-ui", textAlign: "center" });
  for (const share of [0.25, 0.5, 0.75, 1]) {
    const metres = share * scan.range_max;
    pen.beginPath();
    pen.arc(0, 0, metres * scale, Math.PI, 0);
    pen.stroke();
    pen.fillText(`${+metres.toFixed(2)} m`, 0, -metres * scale - 4);
  }
  pen.fillText("▲", 0, 12);
}
