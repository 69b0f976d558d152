const SILENT_MS = 1500;
const RETRY_MS = 700;
const ANSWER_MS = 12_000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The page's connection to streamseg. It calls `onStatus` a few times a second. */
export class Link {
  heardAt = -Infinity;
  status = null;
  refusal = ""; // why the server will not let this page in

  constructor(onStatus) {
    this.listen(onStatus);
  }

  get isUp() {
    return performance.now() - this.heardAt < SILENT_MS;
  }

  async listen(onStatus) {
    for (; ; await sleep(RETRY_MS)) {
      // A WebSocket is never told why it was refused.
      const probe = await fetch("status").catch(() => null);
      this.refusal = probe?.status === 401 ? "THIS RUN NEEDS ITS OWN ?token=..." : "";
      if (!probe?.ok) continue;
      const socket = new WebSocket(new URL("status", location).href.replace("http", "ws"));
      socket.onmessage = ({ data }) => {
        [this.status, this.heardAt] = [JSON.parse(data), performance.now()];
        onStatus(this.status);
      };
      // A machine that loses its power closes no socket.
      const opened = performance.now();
      const isSilent = () => performance.now() - Math.max(this.heardAt, opened) > 2 * SILENT_MS;
      while (socket.readyState <= WebSocket.OPEN && !isSilent()) await sleep(100);
      socket.close();
      this.heardAt = -Infinity;
    }
  }

  /** The answer. It names the moment of sending, so that a frozen run does not obey on thawing. */
  async send(action, source, content) {
    if (!this.isUp) throw new Error("there is no connection");
    const sent = this.status.clock + (performance.now() - this.heardAt) / 1000;
    const response = await fetch(`${action}?${new URLSearchParams({ source, sent })}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(content),
      signal: AbortSignal.timeout(ANSWER_MS),
    }).catch(() => Promise.reject(new Error("streamseg did not answer")));
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
}
