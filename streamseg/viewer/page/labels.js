function numbers(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Uint16Array(bytes.buffer);
}

/** A label image as runs of one id, and a row of facts for each id. */
export class Labels {
  constructor({ kind, shape, ids, lengths, rows }) {
    Object.assign(this, { kind, shape, packed: { ids, lengths }, ids: numbers(ids), lengths: numbers(lengths) });
    this.rows = new Map(rows.map((row) => [row.id, row]));
    this.starts = [0]; // of each row of pixels, among the runs
    for (let run = 0, x = 0; run < this.lengths.length; run++) {
      x = (x + this.lengths[run]) % shape[1];
      if (!x) this.starts.push(run + 1);
    }
  }

  /** Calls `visit` with the id, first column and length of each run in a row. */
  eachRun(y, visit) {
    for (let run = this.starts[y], x = 0; run < this.starts[y + 1]; x += this.lengths[run++]) {
      visit(this.ids[run], x, this.lengths[run]);
    }
  }

  rowAt([x, y]) {
    let found;
    this.eachRun(Math.floor(y), (id, left) => left <= x && (found = id));
    return this.rows.get(found);
  }

  /** Where to write an id: the middle of its longest run at its centroid's height. */
  middleOf({ id, centroid }) {
    let [place, longest] = [null, 0];
    this.eachRun(Math.floor(centroid[1]), (each, left, length) => {
      if (each === id && length > longest) [place, longest] = [[left + length / 2, centroid[1]], length];
    });
    return place && { place, room: longest };
  }

  /** Fills `pixels`, an image of another size, with the ids. */
  sample(pixels, width, height) {
    const scale = width / this.shape[1];
    for (let y = 0; y < height; y++) {
      this.eachRun(Math.floor(((y + 0.5) * this.shape[0]) / height), (id, left, length) =>
        pixels.fill(id, y * width + Math.round(left * scale), y * width + Math.round((left + length) * scale)),
      );
    }
  }
}

/** The object at a point of the frame, or else the region: its layer's kind and its row. */
export function thingAt(frame, point) {
  for (const layer of frame.layers.toReversed()) {
    const row = layer.rowAt(point);
    if (row) return { kind: layer.kind, ...row };
  }
}
