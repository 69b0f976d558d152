const LONGEST_SIDE = 1280;
const FIXED = { ground: [null, "#30e050", "#b060ff"], ignored: [null, "#000000"] }; // by id
const [WHITE, YELLOW, DARK] = ["#ffffff", "#ffe600", "#202020"].map((colour) => rgba(colour, 255));

/** As one number of an ImageData. */
function rgba(colour, alpha) {
  const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return new Uint32Array(Uint8Array.of(...channels, alpha).buffer)[0];
}

/** Paints a frame and its labels. Regions are a plain tint; objects are striped, with a white rim. */
export class Painter {
  inks = [0, 1, 2].map(() => new Uint32Array(1 << 16)); // by id: between stripes, on them, and on the rim
  film = document.createElement("canvas");

  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d", { alpha: false });
  }

  paint(frame, image, show, selected) {
    const { canvas, pen } = this;
    const side = Math.min(canvas.clientWidth * devicePixelRatio, LONGEST_SIDE * Math.min(1, frame.width / frame.height));
    const [width, height] = [side, (side * frame.height) / frame.width].map((each) => Math.max(8, Math.round(each)));
    if (this.image?.width !== width || this.image.height !== height) {
      for (const each of [canvas, this.film]) Object.assign(each, { width, height });
      [this.image, this.ids] = [new ImageData(width, height), new Uint16Array(width * height)];
    }
    pen.drawImage(image, 0, 0, width, height);
    const layers = frame.layers.filter((layer) => !show.raw && (layer.kind !== "superpixel" || show.superpixels));
    if (!layers.length) return;
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    const isFaint = layers.some((layer) => layer.kind === "object");
    for (const layer of layers) {
      this.mixInks(layer, show, isFaint, selected);
      layer.sample(this.ids, width, height);
      this.ink(pixels, width, layer.kind === "object" ? Math.ceil((2 * width) / canvas.clientWidth) : 1);
    }
    this.film.getContext("2d").putImageData(this.image, 0, 0);
    pen.drawImage(this.film, 0, 0);
  }

  mixInks({ kind, rows }, { fill, outlines }, isFaint, selected) {
    const [plain, stripe, rim] = this.inks.map((ink) => ink.fill(0));
    if (kind === "superpixel") return rim.fill(DARK);
    const colours = FIXED[kind]?.entries() ?? [...rows].map(([id, row]) => [id, row.colour]);
    const alphas = { object: [70, 190], ignored: [110, 200], region: isFaint ? [36, 36] : [100, 100] }[kind] ?? [70, 70];
    for (const [id, colour] of colours) {
      if (!colour) continue;
      if (fill || kind === "ignored") [plain[id], stripe[id]] = alphas.map((alpha) => rgba(colour, alpha));
      if (kind === "object" && id === selected) rim[id] = YELLOW;
      else rim[id] = !outlines ? plain[id] : kind === "object" ? WHITE : rgba(colour, 255);
    }
  }

  ink(pixels, width, rimWidth) {
    const [{ ids }, [plain, stripe, rim], down] = [this, this.inks, rimWidth * width];
    const [last, isThick] = [ids.length - 1, rimWidth > 1];
    for (let y = 0, at = 0; at <= last; y++) {
      for (let x = 0; x < width; x++, at++) {
        const id = ids[at];
        if (!rim[id] && !plain[id]) continue;
        const isRim =
          (x >= rimWidth && ids[at - rimWidth] !== id) ||
          (at >= down && ids[at - down] !== id) ||
          (isThick && ((x + rimWidth < width && ids[at + rimWidth] !== id) || (at + down <= last && ids[at + down] !== id)));
        const ink = isRim ? rim[id] : (x + y) & 4 ? stripe[id] : plain[id];
        if (ink) pixels[at] = ink;
      }
    }
  }

  /** A line through points of the frame, closed if there are more than two. */
  outline(frame, points, colour, isDashed = false) {
    const [{ pen, canvas }, path] = [this, new Path2D()];
    const [scale, pixel] = [canvas.width / frame.width, canvas.width / canvas.clientWidth];
    for (const [x, y] of points) path.lineTo(x * scale, y * scale);
    if (points.length > 2) path.closePath();
    for (const [strokeStyle, width] of [["#000", 4], [colour, 2]]) {
      Object.assign(pen, { strokeStyle, lineWidth: width * pixel, lineCap: "round", lineJoin: "round" });
      pen.setLineDash(isDashed && width === 2 ? [6 * pixel, 6 * pixel] : []);
      pen.stroke(path);
    }
  }
}
