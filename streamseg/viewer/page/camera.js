import { write } from "./dom.js";
import { Film, jpegAddress } from "./film.js";
import { drawGraph } from "./graph.js";
import { thingAt } from "./labels.js";
import { FigureList, ObjectList, describe, tell, textList } from "./lists.js";
import { Painter } from "./painter.js";
import { drawScan } from "./scan.js";
import { Tags } from "./tags.js";
import { Tools, rectangle } from "./tools.js";

const MESSAGE_MS = 5000;
const GRACE_MS = 2000; // for a picture to come, once the page has begun to ask
const WAITS = { starting: "Starting. The first run compiles for up to a minute.", connecting: "Connecting to the camera" };

const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

/** One source's panel. */
export class Camera {
  closing = new AbortController();
  frame = null; // the one on the screen
  adjusting = 0;

  constructor(name, link, layers) {
    Object.assign(this, { name, link, layers });
    this.root = document.querySelector("#camera").content.firstElementChild.cloneNode(true);
    document.querySelector("main").append(this.root);
    this.root.ariaLabel = this.part(".name").textContent = name;
    this.canvas = this.part(".picture");
    this.film = new Film(() => this.query(), (frame, image) => Object.assign(this, { frame, image }).draw());
    [this.painter, this.tags, this.tools] = [new Painter(this.canvas), new Tags(this.part(".tags")), new Tools(this)];
    [this.objects, this.figures] = [new ObjectList(this), new FigureList(this)];
    [this.showCounts, this.showEvents, this.showCueNames] = [".counts", ".events", ".cues ul"].map((s) => textList(this.part(s)));
    this.slider = this.part(".granularity input");
    this.slider.oninput = () => this.adjust("granularity", +this.slider.value);
    const keys = { " ": () => this.film.togglePause(), ",": () => this.film.step(-1), ".": () => this.film.step(1) };
    [this.part(".pause").onclick, this.part(".back").onclick, this.part(".on").onclick] = Object.values(keys);
    this.canvas.addEventListener("keydown", (event) => event.key in keys && (event.preventDefault(), keys[event.key]()));
    this.sight = new IntersectionObserver((entries) => (this.isInSight = entries.at(-1).isIntersecting));
    this.sight.observe(this.root);
    // The page keeps its own clock, so the warning appears even when the server has died.
    this.timer = setInterval(() => this.showHealth(), 100);
    document.addEventListener("visibilitychange", () => this.showHealth(), { signal: this.closing.signal });
    addEventListener("resize", () => this.drawSoon(), { signal: this.closing.signal });
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  close() {
    this.film.isOpen = false;
    clearInterval(this.timer);
    this.sight.disconnect();
    this.closing.abort();
    this.root.remove();
  }

  query() {
    if (!this.isInSight || !this.link.isUp) return null;
    const details = ["superpixels", "cues"].filter((name) => this.layers()[name]);
    return { source: this.name, details, side: Math.round(Math.max(this.canvas.width, this.canvas.height)) };
  }

  hear(source, run) {
    this.source = source;
    if (!this.adjusting) this.settings = source.settings;
    if (run !== this.film.run) {
      this.film.begin(run);
      this.frame = null;
      this.objects.removed.clear();
      this.tools.offer(source);
      write(this.part(".error"), "");
    }
    const { follows, recordings, events } = source;
    const recorded = recordings.length ? `Picks are recorded in ${recordings.join(", ")}.` : "Picks are not recorded.";
    write(this.part(".recorded"), follows ? recorded : "");
    this.part(".watching").hidden = !this.settings.lines;
    this.showEvents(events.toReversed().map(tell));
    this.showSettings();
    this.showHealth(true);
  }

  /** The answer, or nothing if it was refused. */
  async send(action, content) {
    const answer = await this.link.send(action, this.name, content).catch((error) => this.refuse(error.message));
    if (answer) write(this.part(".error"), "");
    return answer;
  }

  refuse(reason) {
    write(this.part(".error"), `Refused: ${reason}`);
    clearTimeout(this.messageTimer);
    this.messageTimer = setTimeout(() => write(this.part(".error"), ""), MESSAGE_MS);
  }

  async adjust(key, value) {
    this.adjusting++;
    if (await this.send("command", { command: key, value })) this.settings = { ...this.settings, [key]: value };
    if (!--this.adjusting) this.showSettings();
    this.draw();
  }

  showSettings() {
    const { granularity } = this.settings;
    this.part(".granularity").hidden = granularity === undefined;
    if (granularity !== undefined && !this.adjusting) {
      this.slider.value = granularity;
      write(this.part(".granularity output"), (+granularity).toFixed(2));
    }
    this.figures.show(this.settings);
  }

  get isFresh() {
    const age = performance.now() - (this.film.newest?.decodedAt ?? -Infinity);
    return this.link.isUp && age <= this.link.status.stale_ms;
  }

  /** Why the picture is not live, if it is not, and whether that is a fault. */
  trouble() {
    const { source: { state, error }, film: { newest, askedSince }, link } = this;
    if (error) return ["alarm", `FAILED: ${error}`];
    if (state === "ended") return ["calm", "Ended"];
    if (this.isFresh) return ["", ""];
    const reason = link.isUp ? state === "lost" && "THE CAMERA IS LOST" : link.refusal || "NO CONNECTION TO STREAMSEG";
    if (!reason && !newest && state in WAITS) {
      this.film.askedSince = performance.now();
      return ["calm", WAITS[state]];
    }
    if (!reason && performance.now() - askedSince < GRACE_MS) return ["calm", "Waiting for a live picture"];
    const age = newest ? `STALE: ${duration(performance.now() - newest.decodedAt)} old` : "NO RESULT YET";
    return ["alarm", [age, reason].filter(Boolean).join(" · ")];
  }

  showHealth(isNews = false) {
    const { source, frame, film } = this;
    if (!source || (document.hidden && !isNews)) return;
    const [mood, words] = this.trouble();
    const isRunning = this.link.isUp && source.state !== "ended";
    const changed = mood !== this.root.dataset.mood || isRunning !== this.wasRunning;
    [this.root.dataset.mood, this.wasRunning] = [mood, isRunning];
    this.root.classList.toggle("stale", Boolean(mood));
    write(this.part(".warning"), words);
    write(this.part(".figures"), isRunning ? `${source.rate.toFixed(1)} results/s, ${source.dropped} dropped` : "");
    write(this.part(".age"), frame && isRunning ? `age ${duration(performance.now() - frame.decodedAt)}` : "");
    this.objects.show(film.newest?.objects ?? [], !mood);
    if (changed || isNews) drawGraph(this.part(".graph"), source.nodes, isRunning);
    if (changed) this.draw();
  }

  drawSoon() {
    this.drawing ??= requestAnimationFrame(() => {
      this.drawing = null;
      this.draw();
    });
  }

  draw() {
    const { frame, film, tools, painter } = this;
    tools.show();
    write(this.part(".pause"), film.paused ? "Play" : "Pause");
    write(this.part(".index"), frame ? `frame ${frame.index}` : "");
    this.part(".badge").hidden = !film.paused;
    this.root.classList.toggle("blank", !frame);
    this.showCounts(frame?.counts?.legends ?? []);
    if (!frame) return;
    const [show, inPixels] = [this.layers(), (places) => places.map((place) => tools.inPixels(place))];
    this.part(".stage").style.setProperty("--shape", frame.width / frame.height);
    painter.paint(frame, this.image, show, tools.selected);
    this.tags.show(frame, show);
    for (const { points, colour } of show.raw ? [] : (frame.counts?.figures ?? [])) painter.outline(frame, points, colour);
    if (this.settings.patch && !show.raw) {
      const [x, y, width, height] = this.settings.patch;
      painter.outline(frame, inPixels(rectangle([x, y], [x + width, y + height])), "#30e050", true);
    }
    painter.outline(frame, inPixels(tools.sketch), "#fff", true);
    this.inspect(tools.pointer);
    this.part(".scan").hidden &&= !frame.scan;
    if (!this.part(".scan").hidden) drawScan(this.part(".scan canvas"), this.root.dataset.mood ? null : frame.scan);
    this.showCues(show.cues && this.source.details.includes("cues"), frame.cues);
  }

  inspect({ place, isByKeys }) {
    const { frame } = this;
    const cross = Object.assign(this.part(".cross"), { hidden: !isByKeys });
    if (!place) return write(this.part(".inspection"), "");
    Object.assign(cross.style, { left: `${100 * place[0]}%`, top: `${100 * place[1]}%` });
    const point = this.tools.inPixels(place);
    const thing = thingAt(frame, point);
    const status = thing?.kind === "object" && frame.objects.find(({ id }) => id === thing.id);
    const facts = thing && [
      `${thing.kind} ${thing.id}`,
      status?.label,
      `${thing.area} px`,
      thing.velocity && `${Math.hypot(...thing.velocity).toFixed(0)} px/s`,
      status?.ground_position && `${Math.hypot(...status.ground_position).toFixed(2)} m away`,
      status && !this.root.dataset.mood && describe(status),
    ];
    write(this.part(".inspection"), [`x ${point[0]}, y ${point[1]}`, ...(facts ?? [])].filter(Boolean).join(" · "));
  }

  showCues(isWanted, cues) {
    this.part(".cues").hidden = !isWanted;
    this.part(".cues img").hidden = !cues;
    if (isWanted && cues) this.part(".cues img").src = jpegAddress(cues.jpeg);
    this.showCueNames((cues?.names ?? ["Cues show while a picked object is tracked."]).map((text) => ({ text })));
  }
}
