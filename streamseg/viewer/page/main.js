import { Camera } from "./camera.js";
import { keepingFocus, write } from "./dom.js";
import { Link } from "./link.js";

const part = (selector) => document.querySelector(selector);
const cameras = new Map();
const layers = part("#layers");
const chosen = () => Object.fromEntries([...layers.elements].map((box) => [box.name, box.checked]));
let savedFor = "";

// The cookie carries the token from here on; keep it out of the history.
history.replaceState(null, "", location.pathname);

const remembered = JSON.parse(localStorage.getItem("layers")) ?? {};
for (const box of layers.elements) box.checked = remembered[box.name] ?? box.checked;
layers.onchange = () => {
  localStorage.setItem("layers", JSON.stringify(chosen()));
  for (const camera of cameras.values()) camera.draw();
};

const link = new Link((status) => {
  for (const [name, camera] of cameras) {
    if (status.sources.some((source) => source.name === name)) continue;
    keepingFocus(part("main"), () => camera.close());
    cameras.delete(name);
  }
  for (const source of status.sources) {
    if (!cameras.has(source.name)) cameras.set(source.name, new Camera(source.name, link, chosen));
    cameras.get(source.name).hear(source, status.run);
  }
  for (const name of ["superpixels", "cues"]) {
    layers.elements[name].parentElement.hidden = !status.sources.some((source) => source.details.includes(name));
  }
  showSaved(JSON.stringify([status.run, status.sources.map((source) => source.settings)]));
});

async function showSaved(setup) {
  if (setup === savedFor) return;
  const file = await fetch("graph").then((response) => response.json()).catch(() => null);
  if (!file) return;
  savedFor = setup;
  write(part("#saved .command"), file.command);
  write(part("#saved .file"), file.text);
  Object.assign(part("#saved a"), { download: file.name, href: `data:text/plain,${encodeURIComponent(file.text)}` });
}
