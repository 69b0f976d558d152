import { Rows, element, write } from "./dom.js";
import { nameOf } from "./tags.js";

const UNDO_MS = 30_000;

/** The followed objects. A removed one keeps its row for a while, with the button to undo that. */
export class ObjectList {
  removed = new Map();

  constructor(camera) {
    this.camera = camera;
    this.rows = new Rows(camera.part(".objects"), camera.canvas, (id) => {
      const select = () => !this.removed.has(id) && camera.tools.select(camera.tools.selected === id ? null : id);
      const name = element("button", { type: "button", onclick: select });
      return element("li", {}, name, element("span"), this.rows.button(() => this.toggle(id)));
    });
  }

  async toggle(id) {
    const { camera, removed } = this;
    const status = this.statuses.get(id);
    if (!status) return;
    if (!(await camera.send("command", { command: removed.has(id) ? "restore" : "remove", id }))) return;
    if (removed.delete(id)) this.restored = { ...status, until: performance.now() + 1000 };
    else removed.set(id, { ...status, until: performance.now() + UNDO_MS });
    if (camera.tools.selected === id) camera.tools.select(null);
    camera.draw();
  }

  /** `objects` are those of the newest frame. */
  show(objects, isFresh) {
    const { camera, removed } = this;
    for (const [id, { until }] of removed) if (until < performance.now()) removed.delete(id);
    // Frames from before the undoing are still on their way.
    const coming = this.restored?.until > performance.now() ? [this.restored] : [];
    this.statuses = new Map([...coming, ...objects, ...removed.values()].map((status) => [status.id, status]));
    if (camera.tools.selected && !this.statuses.has(camera.tools.selected)) camera.tools.selected = null;
    this.rows.show(this.statuses, (row, status, id) => {
      const [[name, words, button], verb] = [row.children, removed.has(id) ? "undo" : "remove"];
      row.style.borderColor = status.colour;
      write(name, nameOf(status));
      name.ariaPressed = id === camera.tools.selected;
      write(words, removed.has(id) ? "removed" : isFresh ? describe(status) : "unknown");
      write(button, verb);
      button.ariaLabel = `${removed.has(id) ? "undo the removal of" : verb} ${nameOf(status)}`;
    });
  }
}

export function describe({ state, confidence, score, moving }) {
  const sureness = state === "tracked" ? ` ${confidence.toFixed(2)}` : "";
  return `${state}${sureness}${score === null ? "" : `, score ${score.toFixed(2)}`}${moving ? ", moving" : ""}`;
}

/** The lines, zones and ignored areas, each with the button that deletes it. */
export class FigureList {
  constructor(camera) {
    this.rows = new Rows(camera.part(".setup"), camera.canvas, (name) => {
      const button = this.rows.button(() => camera.adjust(...this.changes.get(name)));
      return element("li", {}, element("span", {}, name), Object.assign(button, { textContent: "delete", ariaLabel: `delete ${name}` }));
    });
  }

  show({ lines = {}, zones = {}, ignore_areas: areas = [] }) {
    const without = (figures, name) => Object.fromEntries(Object.entries(figures).filter(([other]) => other !== name));
    this.changes = new Map([
      ...Object.keys(lines).map((name) => [`line: ${name}`, ["lines", without(lines, name)]]),
      ...Object.keys(zones).map((name) => [`zone: ${name}`, ["zones", without(zones, name)]]),
      ...areas.map((_, number) => [`ignored area ${number + 1}`, ["ignore_areas", areas.toSpliced(number, 1)]]),
    ]);
    this.rows.show(this.changes, () => {});
  }
}

/** Lines of text, each with an optional colour. */
export function textList(list) {
  const rows = new Rows(list, list, () => element("li"));
  return (items) =>
    rows.show(new Map(items.entries()), (row, { text, colour }) => {
      write(row, text);
      row.style.borderColor = colour ?? "";
    });
}

export function tell(event) {
  const where = event.line ? ` ${event.line}, going ${event.direction}` : event.zone ? ` ${event.zone}` : "";
  return { text: `${new Date(1000 * event.wall_time).toLocaleTimeString()} ${nameOf(event)} ${event.type}${where}` };
}
