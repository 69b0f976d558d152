const DOUBLE_CLICK_MS = 400;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Writing the same text again would clear a selection, and be read out again. */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Makes a change. If that takes away what had the focus, `heir` gets it. */
export function keepingFocus(heir, change) {
  const focused = document.activeElement;
  change();
  if (focused !== document.body && !focused.checkVisibility()) heir.focus({ preventScroll: true });
}

/** A list whose rows are kept by key, so that none vanishes under a finger or the focus. */
export class Rows {
  constructor(list, heir, create) {
    Object.assign(this, { list, heir, create, rows: new Map(), pressedAt: -Infinity });
  }

  /** `items` is a Map. `update` gets each one's row and value. */
  show(items, update) {
    for (const [key, row] of this.rows) {
      if (items.has(key)) continue;
      keepingFocus(this.heir, () => row.remove());
      this.rows.delete(key);
    }
    for (const [key, item] of items) {
      if (!this.rows.has(key)) this.rows.set(key, this.list.appendChild(this.create(key)));
      update(this.rows.get(key), item, key);
    }
  }

  /** The second click of a double-click would land on whatever has taken the button's place. */
  button(act) {
    const onclick = ({ detail, timeStamp }) => {
      if (detail > 1 || (detail && timeStamp - this.pressedAt < DOUBLE_CLICK_MS)) return;
      this.pressedAt = timeStamp;
      act();
    };
    return element("button", { type: "button", onclick });
  }
}
