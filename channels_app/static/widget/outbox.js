// Messages not yet in the ledger. They go one at a time, and a retry keeps its event id.
import { byId, element } from "./dom.js";
import { message } from "./thread.js";

export class Outbox {
  items = new Map();
  queue = Promise.resolve();

  constructor(send, onRefused) {
    Object.assign(this, { send, onRefused });
  }

  add(text) {
    const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const node = byId("outbox").appendChild(message({ role: "customer", text }));
    const retry = element("button", { className: "retry", onclick: () => this.retry() }, "Not sent. Retry");
    const item = { id, text, node, retry };
    this.retry();
    this.items.set(id, item);
    this.enqueue(item);
  }

  retry() {
    for (const item of this.items.values()) if (item.retry.isConnected) this.enqueue(item);
  }

  enqueue(item) {
    item.retry.remove();
    this.queue = this.queue.then(() => this.send({ event_id: item.id, text: item.text })).catch((error) => {
      // Once an attempt may have been stored, only the same event id is safe.
      item.unsure ||= !error.status || error.status >= 500;
      if (item.unsure) return item.node.append(item.retry);
      this.settle(item.id);
      this.onRefused(error, item.text);
    });
  }

  settle(id) {
    this.items.get(id)?.node.remove();
    return this.items.delete(id);
  }
}
