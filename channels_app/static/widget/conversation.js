// The conversation API. A failure is an Error whose status is 0 when no answer came.
const failure = (status, message) => Object.assign(new Error(message), { status });

async function request(method, path, bearer, body) {
  let response, answer;
  try {
    response = await fetch(`/api/v1${path}`, {
      method,
      headers: { "Content-Type": "application/json", ...(bearer && { Authorization: `Bearer ${bearer}` }) },
      body: JSON.stringify(body),
      credentials: "omit",
      signal: AbortSignal.timeout(20000),
    });
    answer = await response.json().catch(() => null);
  } catch {
    throw failure(0, "We could not connect. Please try again.");
  }
  if (response.ok) return answer;
  throw failure(response.status, typeof answer?.detail === "string" ? answer.detail : "Something went wrong.");
}

export class Conversation {
  constructor(channel, onChange) {
    Object.assign(this, { channel, onChange });
  }

  become({ id, token }) {
    const changed = id !== this.id;
    Object.assign(this, { id, token });
    if (changed) this.onChange();
  }

  async signIn(path) {
    try {
      this.become(await request("POST", path, this.identity));
    } catch (error) {
      throw error.status === 401 ? failure(401, "Your sign-in has expired. Sign in again to continue.") : error;
    }
  }

  // A signed-in customer trades their identity for a new token. A visitor can only start anew.
  async renew() {
    const { id } = this;
    try {
      if (this.identity) return await this.signIn(`/conversations/${id}/token`);
    } catch (error) {
      if (error.status !== 404) throw error;
    }
    if (id === this.id) this.become({});
    throw failure(404, "This conversation has ended.");
  }

  async call(method, path, body) {
    const attempt = () => request(method, `/conversations/${this.id}/${path}`, this.token, body);
    try {
      if (this.token) return await attempt();
    } catch (error) {
      if (error.status !== 401) throw error;
    }
    await this.renew();
    return attempt();
  }

  async send(message, onStart) {
    try {
      if (this.id) return await this.call("POST", "messages", message);
    } catch (error) {
      if (error.status !== 404) throw error;
    }
    await this.signIn(`/channels/${this.channel}/conversations`);
    await onStart();
    return this.call("POST", "messages", message);
  }
}
