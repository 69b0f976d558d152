import { keepingFocus, write } from "./dom.js";
import { Labels, thingAt } from "./labels.js";
import { Pointer } from "./pointer.js";

const CLOSING_PIXELS = 16;
const SETTING_OF = { line: "lines", zone: "zones", ignore: "ignore_areas", patch: "patch" };
const POLYGONS = ["zone", "ignore"];
const CORNERS = "Click its corners, then press Finish; or drag a rectangle.";
const HINTS = {
  inspect: "Point at something to read about it.",
  box: "Drag a box around a thing, or click two corners.",
  line: "Drag the line, or click its two ends.",
  zone: CORNERS,
  ignore: `Mark an area to ignore. ${CORNERS}`,
  patch: "Drag a box on sure ground, or click two corners.",
};

export const rectangle = ([x, y], [u, v]) => [[x, y], [u, y], [u, v], [x, v]];
const box = ([x, y], [u, v]) => [Math.min(x, u), Math.min(y, v), Math.abs(x - u), Math.abs(y - v)];
const rounded = (share) => +share.toFixed(4);

/** What a gesture on one camera's picture does. */
export class Tools {
  draft = []; // the places that have been clicked so far
  selected = null; // an object's id
  isBusy = false;

  constructor(camera) {
    [this.camera, this.form] = [camera, camera.part(".tools")];
    this.pointer = new Pointer(camera.canvas, this);
    this.form.onchange = ({ target }) => target.name === "tool" && this.drop();
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.elements.finish.onclick = () => this.finish(this.draft);
    this.form.elements.done.onclick = () => this.escape();
    addEventListener("keydown", ({ key }) => key === "Escape" && this.escape(), { signal: camera.closing.signal });
  }

  get tool() {
    return this.form.elements.tool.value;
  }

  /** At the start of a run. Where things are counted, a stray click must not add one. */
  offer({ follows, settings }) {
    const isOffered = (tool) => tool === "inspect" || (tool in SETTING_OF ? SETTING_OF[tool] in settings : follows);
    for (const radio of this.form.elements.tool) radio.parentElement.hidden = !isOffered(radio.value);
    this.form.elements.tool.value = follows && !settings.lines ? "pick" : "inspect";
    this.selected = null;
    this.drop();
  }

  select(id) {
    this.selected = id;
    if (id && this.tool !== "box") this.form.elements.tool.value = "pick";
    this.drop();
  }

  escape() {
    if (!this.draft.length && !this.pointer.press) this.selected = null;
    this.drop();
  }

  drop() {
    this.draft = [];
    this.pointer.cancel();
  }

  moved() {
    this.camera.film.isHeld = Boolean(this.pointer.press) || (this.tool === "box" && this.draft.length > 0);
    this.camera.drawSoon();
  }

  /** The figure that is being drawn. */
  get sketch() {
    const { tool, draft, pointer: { press, place, isDragging } } = this;
    if (tool === "inspect" || !(isDragging || draft.length)) return [];
    const places = isDragging && !draft.length ? [press, place] : [...draft, place ?? draft.at(-1)];
    return tool === "line" || (POLYGONS.includes(tool) && draft.length) ? places : rectangle(...places);
  }

  tapped(place, isAgain) {
    const { tool, draft } = this;
    if (!this.camera.frame) return;
    if (POLYGONS.includes(tool) && draft.length > 2) {
      if (isAgain || this.pointer.apart(place, draft[0]) < CLOSING_PIXELS) return this.finish(draft);
    }
    if (isAgain || tool === "inspect") return;
    if (tool === "pick") return this.click(this.inPixels(place));
    draft.push(place);
    if (draft.length === 2 && !POLYGONS.includes(tool)) this.finish(draft);
    this.moved();
  }

  dragged(from, to) {
    if (this.draft.length) this.tapped(to, false);
    else if (this.camera.frame && this.tool !== "inspect") this.finish(POLYGONS.includes(this.tool) ? rectangle(from, to) : [from, to]);
  }

  click(point) {
    const thing = thingAt(this.camera.frame, point);
    const id = thing?.kind === "object" ? thing.id : null;
    if (id && id !== this.selected) this.select(id);
    else this.pick(id ? { not_point: point } : { point });
  }

  finish(places) {
    const [{ camera, tool }, pixels] = [this, places.map((place) => this.inPixels(place))];
    const key = SETTING_OF[tool];
    if (POLYGONS.includes(tool) && places.length < 3) return camera.refuse("an area needs three corners");
    if (!key) this.pick({ box: box(...pixels) });
    else if (tool === "patch") camera.adjust(key, box(...places).map(rounded));
    else if (tool === "ignore") camera.adjust(key, [...camera.settings[key], places.map((place) => place.map(rounded))]);
    else camera.adjust(key, { ...camera.settings[key], [this.takeName(camera.settings[key])]: pixels.flat() });
    this.drop();
  }

  takeName(taken) {
    let [name, number] = [this.form.elements.figure.value.trim(), 1];
    this.form.elements.figure.value = "";
    while (Object.hasOwn(taken, `${this.tool} ${number}`)) number++;
    return name || `${this.tool} ${number}`;
  }

  inPixels([x, y]) {
    return [Math.floor(x * this.camera.frame.width), Math.floor(y * this.camera.frame.height)];
  }

  /** Adds an object, or corrects the selected one, in the frame that is on the screen. */
  async pick(evidence) {
    const { camera } = this;
    if (this.isBusy) return;
    if (!camera.isFresh) return camera.refuse("there is no live picture to pick from");
    const { frame } = camera;
    const [regions, objects] = ["region", "object"].map((kind) => frame.layers.find((layer) => layer.kind === kind));
    const { index, time, width, height, jpeg } = frame;
    const shown = { index, time, width, height, jpeg, regions: regions?.packed, objects: objects?.packed };
    this.isBusy = true;
    const layer = await camera.send("pick", { ...shown, ...evidence, id: this.selected });
    this.isBusy = false;
    if (!layer) return;
    const rows = [...(objects?.rows.values() ?? []), { ...layer.rows[0], velocity: null }]; // one frame tells no speed
    const changed = new Labels({ ...layer, rows });
    frame.layers = [...frame.layers.filter((each) => each !== objects), changed];
    camera.draw();
  }

  show() {
    const { tool, selected, camera, form: { elements } } = this;
    const start = camera.frame?.layers.some(({ kind }) => kind === "region") ? "a region" : "a thing";
    const correcting = { pick: "Click outside it to include a part, or inside it to exclude one.", box: "Drag a new box around it." };
    const picking = `Click ${start} to follow it, or draw a box. Click an object to select it.`;
    const hint = selected && tool in correcting ? `Object ${selected} is selected. ${correcting[tool]}` : (HINTS[tool] ?? picking);
    write(camera.part(".hint"), hint);
    camera.root.dataset.tool = tool;
    keepingFocus(camera.canvas, () => {
      elements.figure.parentElement.hidden = !["line", "zone"].includes(tool);
      elements.finish.hidden = !(POLYGONS.includes(tool) && this.draft.length);
      elements.done.hidden = !(selected || this.draft.length);
    });
    write(elements.done, this.draft.length ? "Cancel" : "Deselect");
  }
}
