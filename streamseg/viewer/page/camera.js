import { drawGraph } from "./graph.js";

const DRAG_PIXELS = 6;
const REASONS = { lost: "THE CAMERA IS LOST", connecting: "CONNECTING", ended: "THE STREAM HAS ENDED" };

const element = (tag, text = "") => Object.assign(document.createElement(tag), { textContent: text });
const jpegAddress = (base64) => `data:image/jpeg;base64,${base64}`;

/** One source's panel. */
export class Camera {
  constructor(name, layers) {
    this.query = `source=${encodeURIComponent(name)}`;
    this.name = name;
    this.layers = layers;
    this.root = document.querySelector("#camera").content.firstElementChild.cloneNode(true);
    document.querySelector("main").append(this.root);
    this.part(".name").textContent = name;
    this.canvas = this.part("canvas");
    this.frame = null;
    this.staleMs = 0;
    this.rows = new Map();
    this.slider = this.part(".granularity input");
    this.slider.oninput = () => this.send("command", { command: "granularity", value: +this.slider.value });
    this.listenToPointer();
    setInterval(() => this.showAge(), 100);
    document.addEventListener("visibilitychange", () => this.showAge());
    this.fetchFrames();
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  async fetchFrames() {
    for (;;) {
      await new Promise(requestAnimationFrame);
      try {
        const after = this.connected ? (this.frame?.index ?? -1) : -1;
        const frame = await (await fetch(`frame?${this.query}&after=${after}&layers=${this.layers()}`)).json();
        if (frame) await this.showFrame(frame, performance.now());
        this.connected ||= Boolean(frame);
      } catch {
        this.connected = false; // the next run counts its frames from 0 again
        await new Promise((resolve) => setTimeout(resolve, 1000));
      }
    }
  }

  async showFrame(frame, received) {
    const image = Object.assign(new Image(), { src: jpegAddress(frame.jpeg) });
    await image.decode();
    const scale = 960 / Math.max(frame.width, frame.height);
    const [width, height] = [frame.width, frame.height].map((side) => Math.max(1, Math.round(side * scale)));
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    const pen = this.canvas.getContext("2d", { alpha: false });
    pen.drawImage(image, 0, 0, width, height);
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", fillStyle: "#fff", lineWidth: 3 });
    for (const tag of frame.tags) {
      pen.font = tag.object ? "bold 17px sans-serif" : "13px sans-serif";
      const writing = [tag.object ? `${tag.label ?? "object"} ${tag.id}` : `${tag.id}`, tag.x * scale, tag.y * scale];
      pen.strokeText(...writing);
      pen.fillText(...writing);
    }
    this.showLegends(frame.legends, pen, scale);
    this.frame = frame;
    this.decodedAt = received - frame.age_ms;
    this.root.dataset.index = frame.index;
    this.showObjects(frame.objects);
    this.showCues(frame.cues);
  }

  // Each at its line or zone, below those that it would cover.
  showLegends(legends, pen, scale) {
    Object.assign(pen, { textAlign: "left", font: "15px sans-serif" });
    const [height, taken] = [20, []];
    for (const legend of legends) {
      const width = pen.measureText(legend.text).width + 8;
      const x = Math.max(0, Math.min(legend.x * scale, this.canvas.width - width));
      let y = Math.max(0, legend.y * scale - height);
      for (const box of taken.sort((a, b) => a.y - b.y)) {
        if (box.x < x + width && x < box.x + box.width && Math.abs(box.y - y) < height) y = box.y + height;
      }
      taken.push({ x, y, width });
      pen.fillStyle = legend.colour;
      pen.fillRect(x, y, width, height);
      pen.fillStyle = "#000";
      pen.fillText(legend.text, x + 4, y + height / 2);
    }
    this.canvas.ariaLabel = legends.map((legend) => legend.text).join("; ");
  }

  // Rows are kept, not rebuilt, or a button would vanish between press and release.
  showObjects(objects) {
    for (const [id, row] of this.rows) {
      if (!objects.some((object) => object.id === id)) {
        row.remove();
        this.rows.delete(id);
      }
    }
    for (const { id, state, confidence, colour, label, score, moving } of objects) {
      if (!this.rows.has(id)) {
        const [row, button] = [element("li"), element("button", "remove")];
        button.onclick = () => this.send("command", { command: "remove", id });
        row.append(element("span"), button);
        row.style.borderColor = colour;
        this.part(".objects").append(row);
        this.rows.set(id, row);
      }
      const detected = score === null ? "" : `, score ${score.toFixed(2)}`;
      const text = `${label ?? "object"} ${id}: ${state} ${confidence.toFixed(2)}${detected}${moving ? ", moving" : ""}`;
      this.rows.get(id).firstChild.textContent = text;
    }
  }

  showCues(cues) {
    this.part(".cues").hidden = !cues;
    if (!cues) return;
    this.part(".cues img").src = jpegAddress(cues.jpeg);
    this.part(".cues figcaption").replaceChildren(...cues.names.map((name) => element("span", name)));
  }

  showState(state) {
    const source = state?.sources.find((each) => each.name === this.name);
    this.reason = source ? REASONS[source.state] : "NO CONNECTION TO STREAMSEG";
    if (!source) return;
    this.staleMs = state.stale_ms;
    this.part(".figures").textContent = `${source.rate.toFixed(1)} results/s, ${source.dropped} dropped`;
    this.root.classList.toggle("follows", source.follows);
    this.part(".hint").hidden = !source.follows;
    this.part(".granularity").hidden = source.granularity === null;
    if (document.activeElement !== this.slider) this.slider.value = source.granularity;
    drawGraph(this.part(".graph"), state.nodes.filter((node) => node.source === this.name));
  }

  // The page keeps its own clock, so the warning appears even when the server has died.
  showAge() {
    const age = this.frame ? performance.now() - this.decodedAt : Infinity;
    const text = age < 1000 ? `${Math.round(age)} ms` : `${(age / 1000).toFixed(1)} s`;
    this.root.classList.toggle("stale", age > this.staleMs);
    this.part(".age").textContent = this.frame ? `age ${text}` : "";
    const words = [this.frame ? `STALE: ${text} old` : "NO RESULT YET", this.reason];
    if (age > this.staleMs) this.part(".warning").textContent = words.filter(Boolean).join(" · ");
  }

  listenToPointer() {
    const band = this.part(".band");
    let start = null;
    const corners = (event) => {
      const bounds = this.canvas.getBoundingClientRect();
      const x = Math.min(Math.max(event.clientX - bounds.left, 0), bounds.width - 1);
      const y = Math.min(Math.max(event.clientY - bounds.top, 0), bounds.height - 1);
      start ??= { x, y };
      return [Math.min(x, start.x), Math.min(y, start.y), Math.abs(x - start.x), Math.abs(y - start.y)];
    };
    this.canvas.onpointerdown = (event) => {
      if (event.button !== 0 || !this.frame || !this.root.classList.contains("follows")) return;
      this.canvas.setPointerCapture(event.pointerId);
      corners(event);
    };
    this.canvas.onpointermove = (event) => {
      if (!start) return;
      const [left, top, width, height] = corners(event).map((value) => `${value}px`);
      Object.assign(band.style, { left, top, width, height });
      band.hidden = false;
    };
    this.canvas.onpointercancel = () => {
      start = null;
      band.hidden = true;
    };
    this.canvas.onpointerup = (event) => {
      if (!start) return;
      const shown = corners(event);
      const box = shown.map((value) => Math.floor((value * this.frame.width) / this.canvas.clientWidth));
      const { index } = this.frame;
      this.canvas.onpointercancel();
      if (Math.max(shown[2], shown[3]) < DRAG_PIXELS) this.send("click", { index, x: box[0], y: box[1] });
      else this.send("command", { command: "add", box, index });
    };
  }

  async send(action, content) {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(content) };
    const response = await fetch(`${action}?${this.query}`, request).catch(() => null);
    this.part(".error").textContent = response?.ok ? "" : ((await response?.text()) ?? "no connection");
  }
}
