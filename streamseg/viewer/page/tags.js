import { Rows, element, write } from "./dom.js";
import { thingAt } from "./labels.js";

const HEIGHT = 20; // of a tag, in the screen's pixels
const LEAST_ROOM = 44;

export const nameOf = ({ id, label }) => (label ? `${label} ${id}` : `object ${id}`);

/** The words on the picture. They are the page's text, so they are as legible on a phone. */
export class Tags {
  constructor(root) {
    this.root = root;
    this.rows = new Rows(root, root, () => element("span"));
  }

  show(frame, { ids, raw }) {
    const pixel = frame.width / this.root.clientWidth;
    const tags = raw ? [] : [...(ids ? idTags(frame, pixel) : []), ...figureTags(frame, pixel)];
    this.rows.show(new Map(tags.map((tag) => [tag.key, tag])), (span, { text, kind, x, y, colour }) => {
      const [across, down] = [x / frame.width, y / frame.height].map((share) => `${100 * Math.min(Math.max(share, 0), 1)}%`);
      write(span, text);
      span.className = kind;
      // Moved back by the same share of its own width, a tag stays inside the picture.
      Object.assign(span.style, { left: across, top: down, translate: `-${across}`, borderColor: colour });
    });
  }
}

function* idTags(frame, pixel) {
  const objects = [...(frame.layers.find((layer) => layer.kind === "object")?.rows.values() ?? [])];
  const [height, reach] = [HEIGHT * pixel, LEAST_ROOM * pixel];
  const hidesObject = ([x, y]) =>
    thingAt(frame, [x, y]).kind === "object" || objects.some(({ centroid }) => Math.hypot(x - centroid[0], y - centroid[1]) < reach);
  for (const [number, layer] of frame.layers.entries()) {
    for (const row of layer.kind === "region" ? layer.rows.values() : []) {
      const { place, room } = layer.middleOf(row) ?? {};
      if (!(room > reach && row.box[3] > 1.5 * height) || hidesObject(place)) continue;
      yield { key: `${number} ${row.id}`, kind: "region", text: `${row.id}`, x: place[0], y: place[1] - height / 2 };
    }
  }
  for (const { id, colour, box: [left, top, width, depth] } of objects) {
    const y = top >= height ? top - height : Math.min(top + depth, frame.height - height);
    const text = nameOf(frame.objects.find((status) => status.id === id) ?? { id });
    yield { key: id, kind: "object", text, colour, x: left + width / 2, y };
  }
}

function figureTags(frame, pixel) {
  return (frame.counts?.figures ?? []).map(({ name, points, colour }, number) => {
    const [x, y] = points.reduce((one, other) => (other[0] + other[1] < one[0] + one[1] ? other : one));
    return { key: `figure ${number}`, kind: "figure", text: name, colour, x, y: Math.min(y, frame.height - HEIGHT * pixel) };
  });
}
