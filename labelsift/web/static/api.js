// Talking to the server.

// Who is here, and the store's labels. `main.js` fills it in.
export const session = {};

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
    // Whether the same request may succeed later.
    this.passing = !status || status >= 500 || status === 401;
  }
}

export async function send(route, body = {}) {
  const headers = {
    "Content-Type": "application/json",
    Authorization: `Bearer ${encodeURIComponent(localStorage.secret ?? "")}`,
    "X-Reviewer": encodeURIComponent(session.name ?? localStorage.reviewer ?? ""),
    "X-Store": session.store_id ?? "",
  };
  const unreachable = "the server cannot be reached: check your connection, and that `labelsift serve` is running";
  const response = await fetch(`/api/${route}`, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Failure(unreachable, 0);
  });
  if (response.ok) return response;
  const said = await response.json().catch(() => ({}));
  const general = response.status === 413 ? "that is too much at once: select fewer rows" : unreachable;
  throw new Failure(said.error ?? general, response.status);
}

export const ask = async (route, body) => (await send(route, body)).json();
