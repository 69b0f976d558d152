const SLIP_PIXELS = 12; // a finger moves this far without meaning to
const [AGAIN_MS, AGAIN_PIXELS] = [500, 24];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);

/**
 * Turns a mouse, fingers and keys into gestures. Places are shares of the picture's sides.
 * `listener` has `moved()`, `tapped(place, isAgain)` and `dragged(from, to)`.
 */
export class Pointer {
  place = null;
  press = null;
  isDragging = false;
  isByKeys = false;
  lastTap = { time: -Infinity, place: [0, 0] };

  constructor(canvas, listener) {
    Object.assign(this, { canvas, listener });
    canvas.onpointerdown = (event) => {
      if (!event.isPrimary || event.button !== 0) return this.cancel(); // a second finger pinches
      canvas.setPointerCapture(event.pointerId);
      this.press = this.placeOf(event);
      this.moveTo(this.press, false);
    };
    canvas.onpointermove = (event) => {
      if (!event.isPrimary) return;
      this.isDragging ||= Boolean(this.press) && this.apart(this.press, this.placeOf(event)) > SLIP_PIXELS;
      this.moveTo(this.placeOf(event), false);
    };
    canvas.onpointerup = (event) => {
      const { press, isDragging } = this;
      if (press && isDragging) listener.dragged(press, this.placeOf(event));
      else if (press) this.tap(press, event.timeStamp);
      this.cancel();
    };
    canvas.onpointercancel = () => this.cancel(); // the browser has taken it for a scroll
    canvas.onpointerleave = (event) => event.pointerType === "mouse" && this.moveTo(null, false);
    canvas.onkeydown = (event) => {
      if (event.altKey || event.ctrlKey || event.metaKey || !(event.key in ARROWS || event.key === "Enter")) return;
      event.preventDefault();
      const [step, way] = [event.shiftKey ? 0.0025 : 0.025, ARROWS[event.key] ?? [0, 0]];
      this.moveTo((this.place ?? [0.5, 0.5]).map((share, axis) => share + step * way[axis]), true);
      if (event.key === "Enter" && !event.repeat) this.tap(this.place, event.timeStamp);
    };
  }

  cancel() {
    [this.press, this.isDragging] = [null, false];
    this.listener.moved();
  }

  /** In the screen's pixels. */
  apart(one, other) {
    return distance(...[one, other].map(([x, y]) => [x * this.canvas.clientWidth, y * this.canvas.clientHeight]));
  }

  placeOf({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return inside([(clientX - left) / width, (clientY - top) / height]);
  }

  moveTo(place, isByKeys) {
    [this.place, this.isByKeys] = [place && inside(place), isByKeys];
    this.listener.moved();
  }

  tap(place, time) {
    const reach = this.isByKeys ? 1 : AGAIN_PIXELS;
    const isAgain = time - this.lastTap.time < AGAIN_MS && this.apart(place, this.lastTap.place) < reach;
    this.lastTap = { time, place };
    this.listener.tapped(place, isAgain);
  }
}

const inside = (place) => place.map((share) => Math.min(Math.max(share, 0), 0.9999));
