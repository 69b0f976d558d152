import { Labels } from "./labels.js";
import { sleep } from "./link.js";

const KEPT_MS = 5000;

export const jpegAddress = (base64) => `data:image/jpeg;base64,${base64}`;

/** One source's last seconds of frames, and which of them is on the screen. */
export class Film {
  isOpen = true;
  isHeld = false; // by a gesture, which is about the frame on which it began

  /** `query` says what to ask for, or nothing while nobody looks. `onShow` gets each frame to show. */
  constructor(query, onShow) {
    Object.assign(this, { query, onShow });
    this.begin(null);
    this.fetchFrames();
  }

  begin(run) {
    Object.assign(this, { run, frames: [], paused: null, shown: null, askedSince: performance.now() });
  }

  get newest() {
    return this.frames.at(-1);
  }

  togglePause() {
    this.paused = this.paused || !this.shown ? null : this.frames.filter((frame) => frame.index < this.shown.index);
    this.paused?.push(this.shown);
    this.show(this.paused ? this.shown : this.newest);
  }

  step(by) {
    if (!this.paused) this.togglePause();
    this.show(this.paused?.[this.paused.indexOf(this.shown) + by]);
  }

  async show(frame) {
    if (!frame) return;
    this.shown = frame;
    const image = Object.assign(new Image(), { src: jpegAddress(frame.jpeg) });
    await image.decode();
    if (this.shown === frame) this.onShow(frame, image);
  }

  async fetchFrames() {
    while (this.isOpen) {
      const [before, query] = [performance.now(), this.query()];
      await (query ? new Promise(requestAnimationFrame) : sleep(100)); // a hidden tab stops here
      if (!query || performance.now() - before > 1000) this.askedSince = performance.now();
      if (!query) continue;
      const address = `frame?${new URLSearchParams({ ...query, after: this.newest?.index ?? -1 })}`;
      const request = fetch(address, { signal: AbortSignal.timeout(3000) });
      const frame = await request.then((response) => response.json()).catch(() => sleep(300));
      if (frame?.run === this.run) await this.add(frame);
    }
  }

  async add(frame) {
    frame.decodedAt = performance.now() - frame.age_ms;
    frame.layers = frame.layers.map((layer) => new Labels(layer));
    this.frames = [...this.frames.filter((each) => frame.decodedAt - each.decodedAt < KEPT_MS), frame];
    if (!this.paused && !this.isHeld) await this.show(frame);
  }
}
