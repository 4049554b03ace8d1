// Delivers each event once and in order: from the socket, or by polling while it is down.
export class Feed {
  after = 0;
  failures = 0;

  constructor(conversation, listener) {
    Object.assign(this, { conversation, listener });
  }

  deliver(event) {
    if (event.seq <= this.after) return;
    this.after = event.seq ?? this.after;
    this.listener.event(event);
  }

  hurry() {
    this.failures = 0;
    if (this.resting) this.connect();
  }

  // Drafts are not replayed, so a first message gives the socket a moment to open.
  opening() {
    return new Promise((resolve) => setTimeout((this.opened = resolve), 1000));
  }

  async connect() {
    this.attempt?.abort();
    this.live = this.resting = false;
    if (!this.conversation.id) return;
    const { signal } = (this.attempt = new AbortController());
    try {
      await this.catchUp(signal);
      if (signal.aborted) return;
      this.listener.connected();
      await this.listen(signal);
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 404) return this.conversation.become({});
      this.listener.failed(error);
      this.resting = true;
      if (error.status === 401) return;
    }
    if (signal.aborted) return;
    Object.assign(this, { live: false, resting: true });
    const delay = Math.min(500 * 2 ** this.failures++, 15000) * (0.5 + Math.random() / 2);
    setTimeout(() => signal.aborted || this.connect(), delay);
  }

  async catchUp(signal) {
    for (let page = { more: true }; page.more; ) {
      page = await this.conversation.call("GET", `events?after=${this.after}`);
      if (signal.aborted) return;
      page.events.forEach((event) => this.deliver(event));
    }
  }

  // Resolves when the socket ends. The next catch-up renews a refused token.
  listen(signal) {
    const { id, token } = this.conversation;
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/v1/conversations/${id}/socket`);
    const send = (frame) => socket.send(JSON.stringify(frame));
    let heard, pings;
    socket.onopen = () => send({ token, after: this.after });
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      heard = true;
      if (event.type !== "ready") return this.deliver(event);
      Object.assign(this, { live: true, failures: 0 });
      this.opened?.();
    };
    return new Promise((end) => {
      socket.onclose = signal.onabort = end;
      pings = setInterval(() => {
        if (!heard) return end();
        heard = false;
        send({ type: "ping" });
      }, 25000);
    }).then(() => {
      clearInterval(pings);
      socket.close();
    });
  }
}
