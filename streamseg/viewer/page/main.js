import { Camera } from "./camera.js";

const cameras = new Map();
const layers = () => [...new FormData(document.querySelector("#layers")).keys()].join(",");

// The cookie carries the token from here on; keep it out of the history.
history.replaceState(null, "", location.pathname);

async function refresh() {
  const state = await fetch("state").then((response) => response.json()).catch(() => null);
  for (const source of state?.sources ?? []) {
    if (!cameras.has(source.name)) cameras.set(source.name, new Camera(source.name, layers));
  }
  for (const camera of cameras.values()) camera.showState(state);
  // A hidden tab gets no animation frames, so it asks for nothing.
  setTimeout(() => requestAnimationFrame(refresh), 500);
}

refresh();
